"""Option-option model iteration (Silver and Ciosek 2012): models are composed from each other, so horizons double.

How many successors a composed row has is not known beforehand, so this runs eagerly, on SciPy's sparse matrices.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP
from ..exact.bounds import Solution
from ..exact.iteration import value_iteration

MAX_ENTRIES = 2**26  # in all models together
NEGLIGIBLE = 1e-16


class SubgoalModel(NamedTuple):
    rewards: np.ndarray  # [S]
    transitions: Any  # sparse [S, S], with the discount folded in

    def score(self, subgoal: np.ndarray) -> np.ndarray:
        """R + PG: the reward on the way, and the subgoal's value where it ends."""
        return self.rewards + self.transitions @ subgoal


def compose_models(mdp: TabularMDP, discount: float, subgoals: Any, floor: float) -> Iterator[list[SubgoalModel]]:
    """The models after each iteration: the task's own, then one for each row of the `[G, S]` subgoal values.

    Each row becomes the best of "O, then stop" and "O, then this model", over all actions and all models O.
    `floor` is below every policy's value. It is the task's subgoal value, and where all models start.
    """
    size, actions = mdp.num_states, mdp.num_actions
    if np.ndim(subgoals) != 2 or np.shape(subgoals)[1] != size:
        raise UsageError(f"subgoals must have shape [subgoals, {size}], not {list(np.shape(subgoals))}.")
    subgoals = np.vstack([np.full(size, floor, float), subgoals])
    steps: Any = discount * mdp.to_scipy().astype(float)
    rewards = np.where(np.asarray(mdp.available), np.asarray(mdp.rewards, float), -np.inf)
    primitives = [SubgoalModel(rewards[:, action], steps[action::actions]) for action in range(actions)]
    models = [SubgoalModel(subgoals[0], scipy.sparse.csr_array((size, size)))] * len(subgoals)
    offered = primitives  # a starting model is no way to act: a row built on it would keep the floor for good
    while True:
        rewards, transitions = zip(*offered, strict=True)
        choices = SubgoalModel(np.concatenate(rewards), scipy.sparse.vstack(transitions, format="csr"))
        improved, entries = [], 0
        for model, subgoal in zip(models, subgoals, strict=True):
            improved.append(_improve(choices, model, subgoal))
            if (entries := entries + improved[-1].transitions.nnz) > MAX_ENTRIES:
                raise UsageError(f"the composed models have grown past the limit of {MAX_ENTRIES:,} entries.")
        models, offered = improved, primitives + improved
        yield models


def _improve(choices: SubgoalModel, model: SubgoalModel, subgoal: np.ndarray) -> SubgoalModel:
    size = len(subgoal)
    stopping, going_on = (choices.score(values).reshape(-1, size) for values in (subgoal, model.score(subgoal)))
    goes_on = going_on.max(0) > stopping.max(0)
    rows = np.where(goes_on, going_on.argmax(0), stopping.argmax(0)) * size + np.arange(size)
    first = choices.transitions[rows]
    continued = scipy.sparse.diags_array(goes_on.astype(float)) @ first
    transitions = first - continued + continued @ model.transitions
    transitions.data[transitions.data < NEGLIGIBLE] = 0
    transitions.eliminate_zeros()
    return SubgoalModel(choices.rewards[rows] + continued @ model.rewards, transitions)


def option_option_model_iteration(
    mdp: TabularMDP, discount: float, subgoals: Any, floor: float, tolerance: float = 1e-4, max_iterations: int = 1000
) -> Solution:
    """Runs `compose_models` until one flat sweep confirms the values of the task's model, and bounds them."""
    mdp.validate()
    iterates = compose_models(mdp, discount, subgoals, floor)
    iterations = 0
    with jax.enable_x64(True):
        precise = mdp.replace(rewards=np.asarray(mdp.rewards, float))
        while True:
            values, iterations = next(iterates)[0].score(np.full(mdp.num_states, floor)), iterations + 1
            solution = jax.device_get(value_iteration(precise, discount, tolerance, 1, values))
            if solution.converged or iterations >= max_iterations:
                return solution._replace(iterations=iterations)
