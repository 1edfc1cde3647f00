"""The planners' rows of `wide.py`: 7 actions, flat and sharply peaked priors, and 24 roots or 240."""

import functools
import time

import jax
import jax.numpy as jnp
import mctx
from search import DTYPE, RandomModel, milliseconds

from planax import planning
from planax.envs import make
from planax.envs.tasks.random_mdp import random_mdp

ACTIONS, OUTCOMES, SIMULATIONS = 7, 5, 40
KEY = jax.random.key(1)


def searches(batch, sharpness):
    """For each policy: planax's call, and mctx's if it has one."""
    model, state = RandomModel("mlp", ACTIONS), jax.random.normal(KEY, (batch, 128), DTYPE)
    (first, state), params = jax.jit(model.init_with_output)(KEY, jnp.zeros(batch, jnp.int32), state)
    root = mctx.RootFnOutput(prior_logits=sharpness * first.prior_logits, value=first.value, embedding=state)

    def step(params, key, action, state):
        output, state = model.apply(params, action, state)
        return output.replace(prior_logits=sharpness * output.prior_logits), state

    def decide(*arguments):
        out, state = step(*arguments)
        return mctx.DecisionRecurrentFnOutput(
            chance_logits=out.prior_logits[:, :OUTCOMES], afterstate_value=out.value
        ), state

    def resolve(*arguments):
        out, state = step(*arguments)
        fields = {"value": out.value, "reward": out.reward, "discount": out.discount}
        return mctx.ChanceRecurrentFnOutput(action_logits=out.prior_logits, **fields), state

    def call(policy, functions, key, **options):
        return policy(params, key, root, *functions, SIMULATIONS, **options).action_weights

    rows = {
        "muzero_policy": ([step], {}),
        "gumbel_muzero_policy": ([step], {"batch_rounds": True}),
        "stochastic_muzero_policy": ([decide, resolve], {}),
        "sampled_muzero_policy": ([step], {}),
    }
    for name, (functions, options) in rows.items():
        peer = {"mctx": functools.partial(call, getattr(mctx, name), functions)} if hasattr(mctx, name) else {}
        yield name, {"planax": functools.partial(call, getattr(planning, name), functions, **options)} | peer


def shooting(batch):
    env = make("cartpole")
    states, _ = jax.vmap(env.reset)(jax.random.split(KEY, batch))
    for planner in planning.cross_entropy_method, planning.random_shooting:
        plan = functools.partial(
            planner, None, latent=states, model=planning.Simulator(env), action_spec=env.action_spec(), horizon=10
        )
        yield planner.__name__, {"planax": lambda key, plan=plan: plan(key).action}


def show(name, given, ways):
    start = time.perf_counter()
    jax.jit(ways["planax"]).lower(KEY).compile()
    compiling, (times, _) = time.perf_counter() - start, milliseconds(ways, KEY)
    peer = f"{times['mctx']:.1f} | {times['mctx'] / times['planax']:.1f}" if "mctx" in times else " | "
    print(f"| `{name}` | {given} | {compiling:.1f} | {times['planax']:.1f} | {peer} |", flush=True)


def main():
    print("\n| planner | input | compiling, s | ms | mctx, ms | gain |\n" + "|---" * 6 + "|")
    for batch, prior, sharpness in (24, "flat", 0.0), (24, "peaked", 10.0), (240, "flat", 0.0), (240, "peaked", 10.0):
        for name, ways in searches(batch, sharpness):
            show(name, f"{batch} roots, {prior}", ways)
    for batch in 2, 20:
        for name, ways in shooting(batch):
            show(name, f"{batch} states", ways)
    for states in 3000, 30_000:
        mdp, seconds = random_mdp(states=states, actions=ACTIONS, successors=3).mdp, []
        for _ in range(2):
            start = time.perf_counter()
            planning.solve(mdp, 0.97)
            seconds.append(time.perf_counter() - start)
        print(f"| `solve` | {states:,} states | {seconds[0] - seconds[1]:.1f} | {1e3 * seconds[1]:.1f} | | |")
