"""Boyan's chain, at the length that Sutton, Szepesvári, Geramifard and Bowling (2008) use."""

import numpy as np

from ..errors import UsageError
from ..tabular.env import TabularEnv
from ..tabular.mdp import TabularMDP


def boyan_chain(start: int = 98) -> TabularEnv:
    """One action: down one state or two, for −3. From 2 it goes to 1 for −2, and from 1 to the end for nothing."""
    if start < 2:
        raise UsageError(f"the chain must start at 2 or above, not {start}.")
    states = np.arange(start + 1)
    next_states = np.maximum(states[:, None] - [1, 2], states[:, None] > 1)[:, None]
    rewards = np.select([states > 2, states == 2], [-3.0, -2.0])[:, None]
    mdp = TabularMDP.from_sparse(next_states, np.full(next_states.shape, 0.5), rewards, terminal=[0])
    return TabularEnv(mdp, np.array([start]), time_limit=start + 1)


def boyan_features(start: int = 98, spacing: int = 4) -> np.ndarray:
    """`[S, d]` triangles that peak at states 2, 6, 10 and so on. They represent the values, −2(s − 1), exactly."""
    states = np.arange(start + 1)[:, None]
    features = (1 - np.abs(states - np.arange(2, start + spacing, spacing)) / spacing).clip(0)
    return features * (states > 1)
