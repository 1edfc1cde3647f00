"""Asking an agent for its videos, on a batch that learning does not see."""

import jax
import numpy as np

from ...agents.protocols import MakesVideos
from .clock import Clock, Program
from .mesh import SHARED, SPLIT, shardings
from .stages import REPLAY_LAYOUT, Stages, TrainState


class Filmer:
    def __init__(self, stages: Stages, clock: Clock) -> None:
        self._stages, self._clock = stages, clock
        self._sample = Program(stages.sample, clock, stages.replay_mesh, (REPLAY_LAYOUT, SHARED, SHARED), SPLIT)
        self._film = None
        if isinstance(stages.agent, MakesVideos):
            self._film = Program(stages.agent.videos, clock, stages.mesh, (SHARED, SHARED, SPLIT), SHARED)

    def __call__(self, state: TrainState) -> dict[str, np.ndarray]:
        """Nothing before the first update, when replay may not hold a window yet."""
        if self._film is None or not state.learner.updates:
            return {}
        with self._clock.timing("evaluating"):
            key, updates = jax.random.key(0), np.asarray(state.learner.updates)
            batch = jax.device_put(self._sample(state.replay, key, updates)[0], shardings(self._stages.mesh, SPLIT))
            videos = jax.device_get(self._film(state.learner.agent, key, batch))
        self._film = self._film if videos else None
        return videos
