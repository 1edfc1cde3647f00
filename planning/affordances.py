"""Affordances (Khetarpal, Ahmed, Comanici, Abel and Precup 2020): planning only with actions that do as intended."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..envs.errors import UsageError
from ..envs.tabular.mdp import TabularMDP, is_traced
from ..envs.tasks.maze import Maze
from .exact.backup import action_values, greedy
from .exact.bounds import Bellman, Solution
from .exact.iteration import MAX_ITERATIONS, iterate


class Intents(NamedTuple):
    """The distribution of next states that each action should produce. An empty row can never be achieved."""

    next_states: Any  # [S, A, J], distinct where the probability is not zero
    probabilities: Any  # [S, A, J]


def moves(maze: Maze) -> Intents:
    """Each action is meant to move one cell its way."""
    possible = maze.neighbours != np.arange(len(maze.neighbours))[:, None]
    return Intents(maze.neighbours[..., None], possible[..., None].astype(float))


def achievement(mdp: TabularMDP, intents: Intents) -> jax.Array:
    """`[S, A]`: 1 less the total variation between what each action does and its intent. The model may be learned."""
    shapes = [list(jnp.shape(array)) for array in intents]
    if shapes[0] != shapes[1] or shapes[0][:-1] != [mdp.num_states, mdp.num_actions]:
        wanted = f"[{mdp.num_states}, {mdp.num_actions}, successors]"
        raise UsageError(f"both arrays of the intents must have shape {wanted}, not {shapes[0]} and {shapes[1]}.")
    same = jnp.asarray(intents.next_states)[..., None] == mdp.successors()[:, :, None]
    return jnp.minimum((same * mdp.probabilities[:, :, None]).sum(-1), intents.probabilities).sum(-1)


def afforded(achieved: Any, threshold: Any) -> jax.Array:
    """The `[..., A]` actions whose achievement reaches the threshold, 1 − ε. Where none does, the closest."""
    if not is_traced(threshold) and not 0 <= threshold <= 1:
        raise UsageError(f"the threshold must be from 0 to 1, not {threshold}.")
    return achieved >= jnp.minimum(threshold, jnp.max(achieved, -1, keepdims=True)) - 1e-6


def restrict(mdp: TabularMDP, affordances: Any) -> TabularMDP:
    """The MDP with only the `[S, A]` afforded actions available, for any solver. A state with none keeps its own."""
    if jnp.shape(affordances) != mdp.available.shape:
        shapes = f"{list(mdp.available.shape)}, not {list(jnp.shape(affordances))}"
        raise UsageError(f"affordances must have shape {shapes}.")
    both = mdp.available & affordances.astype(bool)
    return mdp.replace(available=both | mdp.available & ~both.any(-1, keepdims=True))


def partial_planner(mdp: TabularMDP) -> Callable[..., Solution]:
    """`value_iteration(discount, tolerance, max_iterations)` whose sweeps read only the available pairs.

    Masking saves no time, so states are grouped by their number of actions, and each group is a narrower table.
    """
    available = np.asarray(mdp.available)
    counts = available.sum(-1)
    order = np.argsort(counts, kind="stable")
    place, groups = np.argsort(order).astype(np.int32), []
    for count in np.unique(counts):
        states = order[counts[order] == count]
        groups.append((states[:, None], np.nonzero(available[states])[1].reshape(-1, count)))
    successors = place[np.asarray(mdp.successors())]
    tables = successors, np.asarray(mdp.probabilities), np.asarray(mdp.rewards)
    blocks = [TabularMDP(*(table[pairs] for table in tables), True, None) for pairs in groups]  # pyright: ignore
    whole = jax.tree.map(lambda table: np.asarray(table)[order], mdp.replace(next_states=successors))
    arrays = jax.device_put((whole, [block.replace(available=None) for block in blocks], place))

    def plan(discount: Any, tolerance: Any = None, max_iterations: Any = MAX_ITERATIONS) -> Solution:
        if not 0 <= discount < 1:
            raise UsageError(f"the discount must be from 0 to below 1, not {discount}. `solve` can do without one.")
        return _iterate_blocks(*arrays, discount, tolerance, max_iterations)

    return plan


@jax.jit
def _iterate_blocks(
    whole: TabularMDP, blocks: list[TabularMDP], place: jax.Array, discount: Any, tolerance: Any, max_iterations: Any
) -> Solution:
    parts = [Bellman.of(block.replace(available=True), discount) for block in blocks]  # they round as the bound expects

    class Grouped(Bellman):
        def action_values(self, values: jax.Array) -> jax.Array:
            best, start = jnp.zeros_like(values), 0
            for part in parts:  # written in place: XLA would compute a concatenation once for each use
                q = part.action_values(values)
                best, start = jax.lax.dynamic_update_slice(best, greedy(q)[0], (start,)), start + len(q)
            return best[:, None]

    solution = iterate(Grouped(*Bellman.of(whole, discount)), None, tolerance, max_iterations, None)
    policy = greedy(action_values(whole, solution.values, discount))[1]
    return solution._replace(values=solution.values[place], policy=policy[place])
