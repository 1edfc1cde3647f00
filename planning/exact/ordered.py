"""A head start for large problems with distant goals: Gauss-Seidel sweeps, outwards from the goals.

A plain sweep carries news one step. Here a state's block is its distance from the goals modulo the number of blocks.
The blocks are backed up in turn, so a sweep carries news that many steps, and each block is still one wide operation.
A state's successors further out have not had their turn. Expecting them to change as it does, it over-relaxes by
1/(1 − γ·their chance), which takes a 300×300 grid from about 80 sweeps to 30. The result is only a guess, which
a solver then bounds.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.tabular.mdp import TabularMDP
from .backup import action_values, greedy, is_narrow
from .graphs import steps_to

BLOCK_STATES = 1024  # enough that a block's work outweighs starting it
FEWEST_BLOCKS = 8
BOLDNESS = 0.85  # at 1, ripples across the way to the goal hardly fade
MOST_RELAXATION = 1.5
RELAXED_SWEEPS = 40  # once the news has reached every state. Over-relaxing may not settle, so it stops there.


def sweep_from_goals(mdp: TabularMDP, discount: Any, tolerance: float, budget: int) -> tuple[jax.Array | None, int]:
    """Values near the optimal ones and the sweeps that they took, or None and 0 if this is no such problem."""
    size = mdp.num_states
    if size < FEWEST_BLOCKS * BLOCK_STATES or not is_narrow(mdp):
        return None, 0
    best_rewards = np.asarray(_best_rewards(mdp))
    usual = np.isclose(best_rewards, np.median(best_rewards[:: size // BLOCK_STATES]), rtol=1e-6, atol=0)
    if usual.mean() < 0.5:  # rewards lie all over, so the news has no one source
        return None, 0
    goals = ~usual & (best_rewards >= best_rewards.max()) if (~usual).any() else np.asarray(mdp.terminal)
    distances = steps_to(goals, *_likeliest_successors(mdp))
    reached = np.isfinite(distances)
    depth = int(distances[reached].max(initial=0))
    blocks = min(depth // 4, size // BLOCK_STATES)
    if blocks < FEWEST_BLOCKS:
        return None, 0
    block = (np.where(reached, distances, np.arange(size)) % blocks).astype(np.int32)
    counts = np.bincount(block, minlength=blocks)
    if counts.max() * blocks > 2 * size:
        return None, 0
    order, filled = np.argsort(block, kind="stable"), np.arange(counts.max()) < counts[:, None]
    states, places = np.zeros(filled.shape, np.int32), np.empty(size, np.int32)
    states[filled], places[order] = order, np.flatnonzero(filled)
    lowest = min(0, best_rewards.min()) / (1 - float(discount))  # from below, the best action is the one with news
    limits = min(budget, depth), depth // blocks + RELAXED_SWEEPS
    values, sweeps = _sweep_blocks(mdp, discount, distances, states, places, lowest, tolerance, *limits)
    return (values, int(sweeps)) if np.isfinite(np.asarray(values)).all() else (None, 0)


@jax.jit
def _best_rewards(mdp: TabularMDP) -> jax.Array:
    return greedy(jnp.where(mdp.available, mdp.rewards, -jnp.inf))[0]


@jax.jit
def _likeliest_successors(mdp: TabularMDP) -> tuple[jax.Array, jax.Array]:
    chance, slot = greedy(mdp.probabilities)
    return jnp.take_along_axis(mdp.successors(), slot[..., None], -1), chance > 0


@jax.jit
def _sweep_blocks(
    mdp: TabularMDP,
    discount: Any,
    distances: jax.Array,
    states: jax.Array,
    places: jax.Array,
    lowest: Any,
    tolerance: Any,
    budget: Any,
    relaxed_sweeps: Any,
) -> tuple[jax.Array, jax.Array]:
    """`states` is `[blocks, width]`, and `places` says where in it each state is."""
    blocks, width = states.shape
    states = states.ravel()
    following, weights = mdp.successors()[states], mdp.probabilities[states]
    tables = TabularMDP(places[following], weights, mdp.rewards[states], mdp.available[states], None)

    def least_chance(of: jax.Array) -> jax.Array:
        chances = sum(jnp.where(of[..., k], weights[..., k], 0) for k in range(of.shape[-1]))
        return -greedy(jnp.where(tables.available, -chances, -jnp.inf))[0]

    # Over-relaxing by the chance of staying put is always safe, and makes a goal that absorbs exact at once.
    safe = 1 / (1 - discount * least_chance(following == states[:, None, None]))
    bold = 1 / (1 - BOLDNESS * discount * least_chance(distances[following] > distances[states, None, None]) * safe)
    bold = safe * jnp.clip(bold, 1, MOST_RELAXATION)

    def sweep(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        before, count, _ = carry
        factors = jnp.where(count < relaxed_sweeps, bold, safe)

        def back_up_block(index: jax.Array, values: jax.Array) -> jax.Array:
            def part(table: jax.Array) -> jax.Array:
                return jax.lax.dynamic_slice_in_dim(table, index * width, width)

            best, old = greedy(action_values(jax.tree.map(part, tables), values, discount))[0], part(before)
            return jax.lax.dynamic_update_slice(values, old + part(factors) * (best - old), (index * width,))

        values = jax.lax.fori_loop(0, blocks, back_up_block, before)
        return values, count + 1, jnp.abs(values - before).max()

    def unfinished(carry: tuple[Any, ...]) -> jax.Array:
        return (carry[1] < budget) & (carry[2] > tolerance * (1 - discount) / 2)

    start = jnp.full(states.size, lowest, weights.dtype)
    values, sweeps, _ = jax.lax.while_loop(unfinished, sweep, (start, 0, jnp.full((), jnp.inf, start.dtype)))
    return values[places], sweeps
