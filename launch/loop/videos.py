"""Asking an agent for its videos, on a batch that learning does not see."""

from typing import Any

import jax
import numpy as np

from ...agents.protocols import Agent, MakesVideos
from ...agents.replay import ReplayState
from . import hosts
from .clock import Clock
from .mesh import SHARED, SPLIT
from .programs import Program
from .stages import REPLAY_LAYOUT, Learner, Stages


class Filmer:
    def __init__(self, agent: Agent, stages: Stages, clock: Clock) -> None:
        def sample(replay: ReplayState, updates: jax.Array) -> Any:
            return stages.sample(replay, jax.random.key(0), updates)[1]

        def film(state: Any, batch: Any) -> Any:
            return agent.videos(state, jax.random.key(0), batch)  # pyright: ignore[reportAttributeAccessIssue]

        self._mesh, self._clock, self.has_videos = stages.mesh, clock, isinstance(agent, MakesVideos)
        self._sample = Program(sample, clock, stages.replay_mesh, (REPLAY_LAYOUT, SHARED), SPLIT)
        self._film = Program(film, clock, stages.mesh, (SHARED, SPLIT), SHARED)

    def __call__(self, learner: Learner, replay: ReplayState) -> dict[str, np.ndarray]:
        with self._clock.timing("evaluating"):
            batch = hosts.spread(self._sample(replay, np.asarray(learner.updates)), self._mesh, SPLIT)
            videos = hosts.local(self._film(learner.agent, batch))
        self.has_videos = bool(videos)
        return videos
