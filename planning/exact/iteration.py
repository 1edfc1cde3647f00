"""Value iteration and its relatives. They differ only in what they do between two sweeps.

All work under jit and vmap, in their input's precision, and accept rows that sum to less than one.
`tolerance=None` asks for as much as that precision gives. `values` is where to start: zero unless given.
Without discounting a policy may have no finite value, so there they all do plain value iteration.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.tabular.mdp import TabularMDP
from .backup import action_values, follow, greedy
from .bounds import Bellman, Solution, Sweep, only_if
from .evaluation import solve_chain, sweep_chain

MAX_ITERATIONS = 100_000
PATIENCE = 64  # sweeps that change no more than rounding could, before a tolerance is given up

Improve = Callable[[Bellman, Sweep], jax.Array]


class _Progress(NamedTuple):
    values: jax.Array  # what the next sweep starts from
    latest: Sweep
    iterations: jax.Array
    quiet: jax.Array
    done: jax.Array


def iterate(
    bellman: Bellman, improve: Improve | None, tolerance: Any, max_iterations: Any, values: Any, policy: Any = None
) -> Solution:
    """Alternates a sweep, which gives the bound, with any guess at better values."""

    def advance(progress: _Progress) -> _Progress:
        sweep = bellman.sweep(progress.values, progress.latest.policy)
        iterations, quiet = progress.iterations + 1, progress.quiet + (sweep.change <= sweep.noise)
        stuck = (sweep.change == 0) | (quiet >= PATIENCE) | ~jnp.isfinite(sweep.change)
        done = bellman.converged(sweep, tolerance) | stuck | (iterations >= max_iterations)
        values = sweep.values
        if improve is not None:
            values = only_if(~done & (bellman.most < 1), functools.partial(improve, bellman, sweep), values)
        return _Progress(values, sweep, iterations, quiet, done)

    values, zero = bellman.start(values), jnp.int32(0)
    unknown = jnp.full((), jnp.inf, values.dtype)
    policy = jnp.zeros(values.shape, jnp.int32) if policy is None else jnp.asarray(policy, jnp.int32)
    nothing = Sweep(values, policy, unknown, unknown, unknown, unknown)
    end = jax.lax.while_loop(lambda now: ~now.done, advance, _Progress(values, nothing, zero, zero, jnp.bool_(False)))
    last = end.latest
    return Solution(last.values, last.policy, bellman.converged(last, tolerance), last.error_bound, end.iterations)


@jax.jit
def value_iteration(
    mdp: TabularMDP,
    discount: Any,
    tolerance: Any = None,
    max_iterations: Any = MAX_ITERATIONS,
    values: Any = None,
    policy: Any = None,
) -> Solution:
    """Repeats v ← max over a of r + γ P v. `iterations` counts sweeps, the last one included.

    To go on from an undiscounted solution, pass its `policy` with its values: its actions win ties.
    """
    return iterate(Bellman.of(mdp, discount), None, tolerance, max_iterations, values, policy)


@jax.jit
def modified_policy_iteration(
    mdp: TabularMDP,
    discount: Any,
    tolerance: Any = None,
    max_iterations: Any = MAX_ITERATIONS,
    values: Any = None,
    sweeps: Any = 20,
) -> Solution:
    """Follows each sweep with up to `sweeps` cheaper ones, of the greedy policy alone."""
    improve = functools.partial(sweep_chain, sweeps=sweeps)
    return iterate(Bellman.of(mdp, discount), improve, tolerance, max_iterations, values)


@jax.jit
def policy_iteration(
    mdp: TabularMDP, discount: Any, tolerance: Any = None, max_iterations: Any = MAX_ITERATIONS, values: Any = None
) -> Solution:
    """Follows each sweep by solving for the greedy policy's values: directly, or by BiCGSTAB if large."""
    return iterate(Bellman.of(mdp, discount), solve_chain, tolerance, max_iterations, values)


@jax.jit
def policy_evaluation(
    mdp: TabularMDP, policy: Any, discount: Any, tolerance: Any = None, max_iterations: Any = MAX_ITERATIONS
) -> Solution:
    """The values of a policy of `[S]` actions or `[S, A]` probabilities, which comes back as `policy`."""
    bellman = Bellman.of(follow(mdp, policy), discount)
    if jnp.ndim(policy) == 2:  # mixing the actions has rounded too
        mixing, size = mdp.num_actions + 2, jnp.abs(policy * mdp.rewards).sum(-1).max()
        bellman = bellman._replace(
            least=bellman.least * (1 - mixing * bellman.unit),
            most=bellman.most * (1 + mixing * bellman.unit),
            roundings=bellman.roundings + mixing,
            reward_error=mixing * bellman.unit * size,
        )
    return iterate(bellman, solve_chain, tolerance, max_iterations, None)._replace(policy=policy)


@functools.partial(jax.jit, static_argnames="horizon")
def finite_horizon(mdp: TabularMDP, horizon: int, discount: Any = 1.0, final_values: Any = None) -> Solution:
    """Backward induction. Row t of the `[horizon + 1, S]` values and the `[horizon, S]` policy is for step t.

    So the values, read from the last row, are the iterates of plain value iteration.
    """
    bellman = Bellman.of(mdp, discount)

    def step_back(later: tuple[jax.Array, jax.Array], _: None) -> tuple[Any, Any]:
        values, policy = greedy(bellman.action_values(later[0]))
        error = (bellman.most * later[1] + bellman.noise(later[0], values)) * (1 + 4 * bellman.unit)
        return (values, error), (values, policy, error)

    final = bellman.start(final_values)
    stored = bellman.unit * jnp.abs(final).max()
    _, (values, policy, errors) = jax.lax.scan(step_back, (final, stored), length=horizon, reverse=True)
    bound = errors.max(initial=stored)
    finite = jnp.isfinite(bound)
    return Solution(jnp.vstack([values, final]), policy, finite, jnp.where(finite, bound, jnp.inf), jnp.int32(horizon))


def greedy_policy(mdp: TabularMDP, values: Any, discount: Any) -> jax.Array:
    """The `[S]` actions that are best for one step, if `values` hold after it."""
    return greedy(action_values(mdp, values, discount))[1]
