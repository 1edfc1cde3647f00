"""A head start for large problems with distant goals: Gauss-Seidel sweeps, outwards from the goals.

A plain sweep carries news one step. Here a state's block is its distance from the goals modulo the number of blocks.
The blocks are backed up in turn, so a sweep carries news that many steps, and each block is still one wide operation.
The result is only a guess, which a solver then bounds.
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
    values, sweeps = _sweep_blocks(mdp, discount, states, places, lowest, tolerance, min(budget, depth))
    return values, int(sweeps)


@jax.jit
def _best_rewards(mdp: TabularMDP) -> jax.Array:
    return greedy(jnp.where(mdp.available, mdp.rewards, -jnp.inf))[0]


@jax.jit
def _likeliest_successors(mdp: TabularMDP) -> tuple[jax.Array, jax.Array]:
    chance, slot = greedy(mdp.probabilities)
    return jnp.take_along_axis(mdp.successors(), slot[..., None], -1), chance > 0


@jax.jit
def _sweep_blocks(
    mdp: TabularMDP, discount: Any, states: jax.Array, places: jax.Array, lowest: Any, tolerance: Any, budget: Any
) -> tuple[jax.Array, jax.Array]:
    """`states` is `[blocks, width]`, and `places` says where in it each state is."""
    following, weights = mdp.successors()[states], discount * mdp.probabilities[states]
    # Solving for a state's own value takes its loops out, so that a goal that absorbs is exact at once.
    loops = following == states[..., None, None]
    leaves = 1 - sum(jnp.where(loops[..., k], weights[..., k], 0) for k in range(loops.shape[-1]))
    weights, rewards = jnp.where(loops, 0, weights) / leaves[..., None], mdp.rewards[states] / leaves
    tables = TabularMDP(places[following], weights, rewards, mdp.available[states], None)

    def back_up_block(index: jax.Array, values: jax.Array) -> jax.Array:
        block = jax.tree.map(lambda table: jax.lax.dynamic_index_in_dim(table, index, keepdims=False), tables)
        new = greedy(action_values(block, values, 1))[0]
        return jax.lax.dynamic_update_slice(values, new, (index * len(new),))

    def sweep(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        values = jax.lax.fori_loop(0, len(states), back_up_block, carry[0])
        return values, carry[1] + 1, jnp.abs(values - carry[0]).max()

    def unfinished(carry: tuple[Any, ...]) -> jax.Array:
        return (carry[1] < budget) & (carry[2] > tolerance * (1 - discount) / 2)

    start = jnp.full(states.size, lowest, weights.dtype)
    values, sweeps, _ = jax.lax.while_loop(unfinished, sweep, (start, 0, jnp.full((), jnp.inf, start.dtype)))
    return values[places], sweeps
