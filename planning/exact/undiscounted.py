"""What can go wrong at a discount of 1, where no bound holds: values with no limit, and values that nobody earns."""

from typing import Any

import jax
import numpy as np

from ...envs.tabular.checks import ROW_TOLERANCE
from ...envs.tabular.mdp import TabularMDP
from .backup import action_values, follow, greedy
from .graphs import steps_to

AVERAGED_SWEEPS = 60


def unbounded_state(mdp: TabularMDP, values: Any) -> int | None:
    """A state whose value is proved to have no limit, or None.

    The proof is a set where a sweep lowers every value and no action leads out, or where it raises every value and the
    greedy actions never lead out.
    """
    values, changes, policy = map(np.asarray, _damped_changes(mdp, values))
    noise = 1e-9 * np.abs(values).max()
    trapped = _trapped(mdp, changes < -noise) | _trapped(_follow(mdp, policy), changes > noise)
    return int(trapped.argmax()) if trapped.any() else None


def unearned_state(mdp: TabularMDP, values: Any, policy: Any, tolerance: float) -> int | None:
    """A state from which the policy never ends, and so never collects the value promised, or None."""
    trapped = _trapped(_follow(mdp, policy), np.abs(values) > tolerance)
    return int(trapped.argmax()) if trapped.any() else None


_follow = jax.jit(follow)


@jax.jit
def _damped_changes(mdp: TabularMDP, values: jax.Array) -> tuple[jax.Array, ...]:
    """Half steps even out the changes around a cycle, which would otherwise take turns."""

    def back_up(values: jax.Array) -> tuple[jax.Array, jax.Array]:
        return greedy(action_values(mdp, values, 1.0))

    values = jax.lax.fori_loop(0, AVERAGED_SWEEPS, lambda _, values: (values + back_up(values)[0]) / 2, values)
    backed_up, policy = back_up(values)
    return values, backed_up - values, policy


def _trapped(mdp: TabularMDP, inside: np.ndarray) -> np.ndarray:
    """The states of `inside` from which no actions lead out of it, or to an episode's end."""
    if not inside.any():
        return inside
    probabilities, available = np.asarray(mdp.probabilities), np.asarray(mdp.available)
    declared = False if mdp.ending is None else np.asarray(mdp.ending) > 0
    ends = (available & (declared | (probabilities.sum(-1) < 1 - ROW_TOLERANCE))).any(-1)
    usable = (probabilities > 0) & (available & inside[:, None])[..., None]
    return np.isinf(steps_to(ends | ~inside, mdp.successors(), usable))
