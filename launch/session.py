"""A run's live state, made afresh or from the latest checkpoint, and saved to the next."""

import contextlib
from typing import Any

import jax
import numpy as np

from .loop.clock import Clock
from .loop.collectors import DeviceCollector, make_collector
from .loop.fused import FusedLoop
from .loop.plan import Plan
from .loop.scoreboard import Scoreboard
from .loop.staged import StagedLoop
from .loop.stages import TrainState
from .storage import checkpoints
from .storage.folder import RunFolder
from .storage.replay_files import ReplayFiles


class Session:
    """Device environments go on from where they were saved. A pool cannot be saved, and starts new episodes."""

    def __init__(self, plan: Plan, folder: RunFolder, clock: Clock, cleanup: contextlib.ExitStack) -> None:
        self._plan, self._folder, self._clock = plan, folder, clock
        stages, settings = plan.stages, plan.config.loop
        collector = make_collector(stages.agent, plan.env, "train", settings.envs, settings.chunk, stages.mesh, clock)
        cleanup.callback(collector.close)
        self._on_device = isinstance(collector, DeviceCollector)
        self._replay_files = ReplayFiles(folder.replay, plan, clock)
        self._number = checkpoints.latest(folder.checkpoints)
        progress = {} if self._number is None else checkpoints.load_progress(folder.checkpoints, self._number)

        learner_key, actor_key, self.eval_key = jax.random.split(jax.random.key(np.uint32(plan.config.seed)), 3)
        actor = collector.start(actor_key, progress["replay"]["ticks"] if progress else 0)
        state = TrainState(plan.new_learner(learner_key, clock), actor, plan.new_replay(clock))
        self.board = Scoreboard(settings.envs, progress.get("agent_steps", 0))
        self.logged_updates: int = progress.get("logged_updates", 0)
        self.unlogged_scores: list[float] = progress.get("unlogged_scores", [])
        self.evaluated_at: int = progress.get("evaluated_at", 0)
        self._earlier_seconds: dict[str, float] = progress.get("seconds", {})
        if self._number is not None:
            with clock.timing("checkpointing"):
                state = self._restore(state, self._number, progress)

        if isinstance(collector, DeviceCollector) and not plan.replay_on_host:
            self.loop: FusedLoop | StagedLoop = FusedLoop(state, collector, stages, plan.schedule, clock)
        else:
            self.loop = StagedLoop(state, collector, stages, plan.schedule, clock, settings.lag)

    @property
    def seconds(self) -> dict[str, float]:
        """Wall time by activity, over the whole run."""
        return {name: spent + self._earlier_seconds.get(name, 0) for name, spent in self._clock.seconds.items()}

    def save(self) -> None:
        state, number = self.loop.state, 0 if self._number is None else self._number + 1
        progress = {
            "agent_steps": self.board.agent_steps,
            "logged_updates": self.logged_updates,
            "unlogged_scores": self.unlogged_scores,
            "evaluated_at": self.evaluated_at,
            "scores": self.board.scores.tolist(),
            "lengths": self.board.lengths.tolist(),
            "replay": self._replay_files.save(state.replay, number),
            "seconds": self.seconds,
        }
        checkpoints.save(self._folder.checkpoints, number, self._items(state), progress)
        self._number = number
        self._replay_files.remove_unlisted()

    def _items(self, state: TrainState) -> dict[str, Any]:
        items = {"agent": state.learner.agent, "learner": state.learner._replace(agent=None)}
        return items | {"actor": state.actor} if self._on_device else items

    def _restore(self, state: TrainState, number: int, progress: dict[str, Any]) -> TrainState:
        directory = self._folder.checkpoints
        items = {name: checkpoints.load(directory, number, name, tree) for name, tree in self._items(state).items()}
        replay = self._replay_files.load(state.replay, progress["replay"], episodes_go_on=self._on_device)
        if self._on_device:
            self.board.scores[:], self.board.lengths[:] = progress["scores"], progress["lengths"]
        return TrainState(items["learner"]._replace(agent=items["agent"]), items.get("actor", state.actor), replay)
