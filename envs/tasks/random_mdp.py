"""Random MDPs, for tests and benchmarks."""

import numpy as np

from ..tabular.checks import check_size
from ..tabular.env import TabularEnv
from ..tabular.mdp import TabularMDP


def random_mdp(
    states: int = 50, actions: int = 4, successors: int | None = 4, seed: int = 0, time_limit: int = 100
) -> TabularEnv:
    """Successors are drawn with replacement, their chances from a flat Dirichlet, and rewards from [0, 1).

    With `successors=None` the MDP is dense. No state is terminal.
    """
    shape = states, actions, states if successors is None else successors
    check_size(*shape)
    random = np.random.default_rng(seed)
    next_states = None if successors is None else random.integers(states, size=shape, dtype=np.int32)
    probabilities = random.dirichlet(np.ones(shape[2]), shape[:2])
    mdp = TabularMDP.from_sparse(next_states, probabilities, random.random(shape[:2]))
    return TabularEnv(mdp, np.arange(states), time_limit=time_limit)
