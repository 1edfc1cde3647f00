"""Asking an agent for its diagnostics and its videos, on a batch that learning does not see."""

from typing import Any

import jax
import numpy as np

from ...agents.protocols import Agent, Diagnoses, MakesVideos
from ...agents.replay import ReplayState
from . import hosts
from .clock import Clock
from .mesh import SHARED, SPLIT
from .programs import Program
from .stages import REPLAY_LAYOUT, Learner, Stages


class Inspector:
    def __init__(self, agent: Agent, stages: Stages, clock: Clock) -> None:
        def sample(replay: ReplayState, updates: jax.Array) -> Any:
            return stages.sample(replay, jax.random.key(0), updates)[1]

        def program(method: Any) -> Program:
            return Program(
                lambda state, batch: method(state, jax.random.key(0), batch),
                clock,
                stages.mesh,
                (SHARED, SPLIT),
                SHARED,
            )

        self._mesh, self._clock = stages.mesh, clock
        self._sample = Program(sample, clock, stages.replay_mesh, (REPLAY_LAYOUT, SHARED), SPLIT)
        self.diagnostics = program(agent.diagnostics) if isinstance(agent, Diagnoses) else None
        self.videos = program(agent.videos) if isinstance(agent, MakesVideos) else None

    def ask(self, question: Program, learner: Learner, replay: ReplayState) -> dict[str, np.ndarray]:
        """Runs `diagnostics` or `videos`."""
        with self._clock.timing("evaluating"):
            batch = hosts.spread(self._sample(replay, np.asarray(learner.updates)), self._mesh, SPLIT)
            return hosts.local(question(learner.agent, batch))
