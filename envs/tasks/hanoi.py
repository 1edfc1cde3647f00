"""The Towers of Hanoi. State `Σ peg(d)·3^d` has disc d on that peg, and disc 0 is the smallest."""

import numpy as np

from ..errors import UsageError
from ..tabular.env import TabularEnv
from ..tabular.mdp import TabularMDP

PEG_PAIRS = ((0, 1), (0, 2), (1, 2))
ACTIONS = ("left-middle", "left-right", "middle-right")
MAX_DISCS = 13


def pegs(discs: int) -> np.ndarray:
    """`[S, discs]`: the peg of each disc in each state."""
    return (np.arange(3**discs)[:, None] // 3 ** np.arange(discs) % 3).astype(np.int8)


def hanoi(discs: int = 3, slip: float = 0.0, time_limit: int = 1000) -> TabularEnv:
    """Each move costs 1, until all discs have gone from the left peg to the right one.

    An action makes the one legal move between a pair of pegs, and is unavailable if both are empty.
    With chance `slip`, another legal move is made.
    """
    if not (1 <= discs <= MAX_DISCS and 0 <= slip <= 1):
        raise UsageError(f"Hanoi takes 1 to {MAX_DISCS} discs and a slip from 0 to 1, not {discs} and {slip}.")
    placed, states = pegs(discs), np.arange(3**discs)
    tops = [np.where((placed == peg).any(-1), (placed == peg).argmax(-1), discs) for peg in range(3)]
    shifts = [np.sign(tops[b] - tops[a]) * (b - a) * 3 ** np.minimum(tops[a], tops[b]) for a, b in PEG_PAIRS]
    moved = states[:, None] + np.stack(shifts, -1)
    legal = moved != states[:, None]
    if slip:
        others = legal[:, None] & ~np.eye(3, dtype=bool)
        probabilities = (1 - slip) * np.eye(3) + slip * others / others.sum(-1, keepdims=True)
        next_states = np.broadcast_to(moved[:, None], probabilities.shape)
    else:
        next_states, probabilities = moved[..., None], np.ones((*moved.shape, 1))
    rewards = np.full(moved.shape, -1.0)
    mdp = TabularMDP.from_sparse(next_states, probabilities, rewards, terminal=states == states[-1], available=legal)
    return TabularEnv(mdp, states[:1], time_limit=time_limit, action_names=ACTIONS)


def disc_subgoals(discs: int) -> np.ndarray:
    """`[3·discs, S]` masks: disc d is on peg e."""
    return (pegs(discs).T[:, None] == np.arange(3)[:, None]).reshape(3 * discs, -1)
