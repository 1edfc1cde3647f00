"""Counting steps and scoring episodes, in the same way for every collector."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ...envs.protocols import LAST, TO_PLAY, Score, lookup


class Tally(NamedTuple):
    """What each environment's tick adds to the score. Collectors give `[seeds, ticks, envs]` of these."""

    reward: Any  # unclipped; with two players, for the one who starts
    game_over: Any
    is_step: Any  # false for a reset
    finite: Any


class Episode(NamedTuple):
    env: int
    agent_steps: int  # over all environments, when it ended
    score: float
    length: int


def tally(before: TimeStep, after: TimeStep, score: Score | None = None) -> Tally:
    """The tally of one tick, from NumPy or JAX arrays."""
    reward, game_over = score or Score(after.reward, after.step_type == LAST)
    to_play = lookup(before.observation, TO_PLAY)
    finite = abs(after.reward) < np.inf
    for array in jax.tree.leaves(after.observation):
        if jnp.issubdtype(array.dtype, jnp.floating):
            finite &= (abs(array) < np.inf).reshape(len(array), -1).all(axis=1)
    signed = reward if to_play is None else reward * (1 - 2 * (to_play != 0))
    return Tally(signed, game_over, before.step_type != LAST, finite)


class Scoreboard:
    """The count of agent steps, and the episodes in progress."""

    def __init__(self, envs: int, agent_steps: int = 0) -> None:
        self.agent_steps = agent_steps
        self.scores = np.zeros(envs)
        self.lengths = np.zeros(envs, np.int64)

    def record(self, tallies: Tally) -> list[Episode]:
        """Returns the episodes that ended, by tick and then by environment."""
        if not tallies.finite.all():
            env = np.argwhere(~tallies.finite)[0, 1]
            raise FloatingPointError(f"environment {env} gave an observation or a reward that is not finite.")
        episodes = []
        for reward, game_over, is_step, _ in zip(*tallies, strict=True):
            self.agent_steps += int(np.count_nonzero(is_step))
            self.scores += reward
            self.lengths += is_step
            for env in np.flatnonzero(game_over):
                episodes.append(self.episode(int(env)))
                self.scores[env] = self.lengths[env] = 0
        return episodes

    def episode(self, env: int) -> Episode:
        """The episode in progress, as far as it has gone."""
        return Episode(env, self.agent_steps, float(self.scores[env]), int(self.lengths[env]))
