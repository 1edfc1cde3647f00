"""Prioritized sweeping on a known model: always update the state whose value would change most."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.tabular.mdp import TabularMDP
from .bounds import Bellman, Solution, Sweep

REFRESH = 16  # updates per state between full sweeps, which clear the rounding that running sums collect


class _Predecessors(NamedTuple):
    """The nonzero entries, sorted by successor. Those that lead to s are `starts[s]` to `starts[s + 1]`."""

    starts: jax.Array
    states: jax.Array
    actions: jax.Array
    weights: jax.Array


class _Queue(NamedTuple):
    q: jax.Array  # [S, A]
    gaps: jax.Array  # [√S, √S]: how far each state's value is from its best action value
    widest: jax.Array  # [√S]: the largest gap of each row, so that finding the largest of all takes √S steps
    values: jax.Array
    updates: jax.Array


@jax.jit
def prioritized_sweeping(
    mdp: TabularMDP, discount: Any, tolerance: Any = None, max_iterations: Any = 10_000_000, values: Any = None
) -> Solution:
    """Takes the arguments of `value_iteration`, but `iterations` counts updates of single states.

    The full sweeps that fill the queue and give the bound are counted too, as S updates each.
    """
    bellman = Bellman.of(mdp, discount)
    predecessors, size = _predecessors(bellman), mdp.num_states

    def advance(carry: tuple[Sweep, jax.Array]) -> tuple[Sweep, jax.Array]:
        sweep, updates = carry
        threshold = sweep.noise / 4
        if tolerance is not None:
            threshold = jnp.maximum(threshold, (tolerance * (1 - bellman.most) - sweep.noise) / 2)
        budget = jnp.minimum(min(REFRESH * size, 2**30), max_iterations - updates - 2 * size)
        queue = _drain(bellman, predecessors, sweep.values, threshold, budget)
        return bellman.sweep(queue.values, sweep.policy), updates + queue.updates + 2 * size

    def unfinished(carry: tuple[Sweep, jax.Array]) -> jax.Array:
        sweep, updates = carry
        return ~bellman.converged(sweep, tolerance) & (sweep.change > sweep.noise) & (updates < max_iterations)

    first = bellman.sweep(bellman.start(values), jnp.zeros(size, jnp.int32))
    last, updates = jax.lax.while_loop(unfinished, advance, (first, jnp.int32(size)))
    return Solution(last.values, last.policy, bellman.converged(last, tolerance), last.error_bound, updates)


def _predecessors(bellman: Bellman) -> _Predecessors:
    mdp = bellman.mdp
    targets = jnp.where(mdp.probabilities != 0, mdp.successors(), mdp.num_states).ravel()
    order = jnp.argsort(targets)
    states, actions, _ = jnp.unravel_index(order, mdp.probabilities.shape)
    starts = jnp.searchsorted(targets[order], jnp.arange(mdp.num_states + 1))
    return _Predecessors(starts, states, actions, bellman.discount * mdp.probabilities.ravel()[order])


def _drain(bellman: Bellman, predecessors: _Predecessors, values: jax.Array, threshold: Any, budget: Any) -> _Queue:
    side = math.isqrt(len(values) - 1) + 1

    def reprioritize(queue: _Queue, state: jax.Array) -> _Queue:
        row, column = jnp.divmod(state, side)
        gaps = queue.gaps.at[row, column].set(jnp.abs(queue.q[state].max() - queue.values[state]))
        return queue._replace(gaps=gaps, widest=queue.widest.at[row].set(gaps[row].max()))

    def update(queue: _Queue) -> _Queue:
        row = queue.widest.argmax()
        state = row * side + queue.gaps[row].argmax()
        value = queue.q[state].max()
        change = value - queue.values[state]

        def pass_back(entry: jax.Array, queue: _Queue) -> _Queue:
            source, action = predecessors.states[entry], predecessors.actions[entry]
            q = queue.q.at[source, action].add(predecessors.weights[entry] * change)
            return reprioritize(queue._replace(q=q), source)

        queue = queue._replace(values=queue.values.at[state].set(value), updates=queue.updates + 1)
        queue = jax.lax.fori_loop(predecessors.starts[state], predecessors.starts[state + 1], pass_back, queue)
        return reprioritize(queue, state)

    q = bellman.action_values(values)
    gaps = jnp.pad(jnp.abs(q.max(-1) - values), (0, side * side - len(values))).reshape(side, side)
    queue = _Queue(q, gaps, gaps.max(-1), values, jnp.int32(0))
    return jax.lax.while_loop(lambda queue: (queue.widest.max() > threshold) & (queue.updates < budget), update, queue)
