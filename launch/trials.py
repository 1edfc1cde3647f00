"""Many seeds of an online agent as one compiled program, in the common loop's order and with no run folder."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.protocols import Agent, Batch, Steps
from ..envs.errors import UsageError
from ..envs.protocols import LAST, Env, is_env
from ..envs.timesteps import start, step_or_reset
from .config.run_config import check_seed

MAX_RECORDS = 2**28  # seeds × ticks. Each takes five bytes.
GENERATOR = "philox4x32"  # on a CPU, JAX's default would take most of a tabular step's time


class Trials(NamedTuple):
    """Everything has a leading axis of seeds. A tick is a step, or the reset after an episode."""

    state: Any  # the agent's, at the end
    rewards: Any  # [seeds, ticks]
    ended: Any  # [seeds, ticks], whether the tick ended an episode
    measured: Any  # [seeds, ticks // every, ...], or None
    diverged: Any  # [seeds], whether a metric or a parameter stopped being finite

    def episodes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `[seeds, count]` returns and lengths of each seed's first episodes."""
        if (fewest := int(self.ended.sum(-1).min())) < count:
            raise UsageError(f"one seed finished only {fewest} of {count} episodes. Run more ticks.")
        ends = np.stack([np.flatnonzero(row)[:count] for row in np.asarray(self.ended)])
        totals = np.take_along_axis(np.cumsum(np.asarray(self.rewards), -1, float), ends, -1)
        return np.diff(totals, prepend=0), np.diff(ends, prepend=-2) - 1


def run_trials(
    agent: Agent,
    env: Env,
    ticks: int,
    seeds: int | Sequence[int],
    *,
    measure: Callable[[Any], Any] | None = None,
    every: int | None = None,
) -> Trials:
    """Trains one copy of an online agent for each seed, each in its own environment.

    Args:
        ticks: steps and resets for each seed. After each, the agent learns before it acts again.
        seeds: how many, from 0, or the seeds themselves. A seed's result does not depend on the others.
        measure: a JAX function of one agent's state, recorded after each `every` ticks.

    Raises:
        FloatingPointError: when learning diverges for any seed.
    """
    numbers = seeds if np.iterable(seeds) else range(seeds)  # pyright: ignore[reportArgumentType]
    if not 1 <= len(numbers) * ticks <= MAX_RECORDS:
        raise UsageError(f"seeds × ticks must be from 1 to {MAX_RECORDS:,}, not {len(numbers):,} × {ticks:,}.")
    for seed in min(numbers), max(numbers):
        check_seed(seed)
    run = jax.jit(jax.vmap(lambda seed: trial(agent, env, seed, ticks, measure, every)))
    trials = run(np.array(numbers, np.uint32))
    if len(failed := np.flatnonzero(trials.diverged)):
        raise FloatingPointError(
            f"learning diverged for {len(failed)} of {len(numbers)} seeds, the first being {numbers[failed[0]]}."
            " Try a smaller step size."
        )
    return trials


def trial(
    agent: Agent,
    env: Env,
    seed: Any,
    ticks: int,
    measure: Callable[[Any], Any] | None = None,
    every: int | None = None,
) -> Trials:
    """One seed as a pure function, to jit and vmap over anything. The caller checks `diverged`."""
    if not is_env(env):
        raise UsageError("trials need an Env written in JAX, such as make('maze'). A pool runs with `train`.")
    if not (isinstance(agent, Agent) and agent.sampling.is_online):
        raise UsageError("trials need a built agent with no replay, such as dyna_q(specs). Others run with `train`.")
    every = ticks if every is None else every
    if every < 1 or ticks % every:
        raise UsageError(f"every must divide the {ticks:,} ticks, and {every} does not.")
    key = jax.random.key(seed, impl=GENERATOR)
    init_key, reset_key, *streams = jax.random.split(key, 6)  # XLA drops the streams that nobody draws from

    def tick(carry: tuple[Any, ...], time: jax.Array) -> tuple[Any, Any]:
        state, memory, world, timestep, finite = carry
        act_key, step_key, relabel_key, learn_key = (jax.random.fold_in(key, time) for key in streams)
        seen = jax.tree.map(lambda x: x[None], timestep)
        action, memory, extras = agent.act(agent.acting_params(state), act_key, memory, seen, "train")
        world, following = step_or_reset(env, world, timestep, step_key, action[0])
        before, after = Steps(seen, action, extras), Steps(jax.tree.map(lambda x: x[None], following), action, extras)
        batch = Batch(jax.tree.map(lambda *both: jnp.stack(both, 1), before, after), jnp.ones(1))
        state, info = agent.learn(state, learn_key, agent.relabel(state, relabel_key, batch))
        carry = state, memory, world, following, finite & _all_finite(info.metrics)
        return carry, (following.reward, following.step_type == LAST)

    def stretch(carry: tuple[Any, ...], times: jax.Array) -> tuple[Any, Any]:
        carry, records = jax.lax.scan(tick, carry, times)
        return carry, (*records, measure(carry[0]) if measure else None)

    first = agent.init(init_key), agent.init_memory(jnp.arange(1)), *start(env, reset_key), jnp.bool_(True)
    (state, *_, finite), (rewards, ended, measured) = jax.lax.scan(stretch, first, jnp.arange(ticks).reshape(-1, every))
    return Trials(state, rewards.ravel(), ended.ravel(), measured, ~(finite & _all_finite(state.params)))


def _all_finite(tree: Any) -> jax.Array:
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)], bool).all()
