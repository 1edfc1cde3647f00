"""The live state of one run, or of several seeds together: made afresh or from checkpoints, and saved to the next."""

import dataclasses
from typing import Any

import numpy as np

from .config.run_config import RunConfig
from .loop import hosts
from .loop.collectors import ACTOR_LAYOUT, DeviceCollector
from .loop.machine import Machine
from .loop.mesh import SHARED
from .loop.programs import OneSeed
from .loop.scoreboard import Scoreboard
from .loop.stages import REPLAY_LAYOUT, Learner, TrainState
from .storage import checkpoints
from .storage.folder import RunFolder
from .storage.replay_files import ReplayFiles, ReplayPrograms


@dataclasses.dataclass
class Progress:
    """What a checkpoint keeps of a run's bookkeeping, beside its scoreboard."""

    logged_updates: int = 0
    unlogged_scores: list[float] = dataclasses.field(default_factory=list)
    evaluated_at: int = 0
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)  # by activity, before this process


class Run:
    """One seed's folder and counts."""

    def __init__(self, index: int, config: RunConfig, folder: RunFolder, programs: ReplayPrograms) -> None:
        self.index, self.config, self.folder = index, config, folder
        self.number = checkpoints.latest(folder.checkpoints)
        self.saved = {} if self.number is None else checkpoints.load_progress(folder.checkpoints, self.number)
        self.progress = Progress(**{name: self.saved[name] for name in vars(Progress()) if name in self.saved})
        self.board = Scoreboard(config.loop.envs, self.saved.get("agent_steps", 0))
        self.replay_files = ReplayFiles(folder.replay, programs)


class Session:
    """Device environments go on from where they were saved. A pool cannot be saved, and starts new episodes.

    Several seeds must have been saved at the same tick.
    """

    def __init__(self, machine: Machine, runs: list[tuple[RunConfig, RunFolder]]) -> None:
        self.plan, self.loop, self.seeds, self.clock = machine.plan, machine.loop, machine.seeds, machine.seeds.clock
        stages, programs = self.plan.stages, ReplayPrograms(self.plan, self.clock)
        self.runs = [Run(index, config, folder, programs) for index, (config, folder) in enumerate(runs)]
        self._on_device = isinstance(machine.collector, DeviceCollector)
        self._learner, self._actor = (
            OneSeed(self.seeds, stages.mesh, SHARED),
            OneSeed(self.seeds, stages.mesh, ACTOR_LAYOUT),
        )
        self._replay = OneSeed(self.seeds, stages.replay_mesh, REPLAY_LAYOUT)

        ticks = self.runs[0].saved.get("replay", {}).get("ticks", 0)
        state = machine.new_state([run.config.seed for run in self.runs], ticks)
        with self.clock.timing("checkpointing"):
            for run in self.runs:
                state = state if run.number is None else self._restore(state, run, run.number)
        self.loop.begin(state)

    @property
    def updates(self) -> int:
        with self.clock.timing("learning"):
            return self.seeds.common(self.loop.state.learner.updates)

    @property
    def ticks(self) -> int:
        return self.seeds.common(self.loop.state.replay.ticks)

    def learner(self, run: Run) -> Learner:
        return self._learner.read(self.loop.state.learner, run.index)

    def replay(self, run: Run) -> Any:
        return self._replay.read(self.loop.state.replay, run.index)

    def set_replay(self, run: Run, replay: Any) -> None:
        self.loop.begin(self.loop.state._replace(replay=self._replay.write(self.loop.state.replay, run.index, replay)))

    def seconds(self, run: Run) -> dict[str, float]:
        """Wall time by activity, over the whole run."""
        return {name: spent + run.progress.seconds.get(name, 0) for name, spent in self.clock.seconds.items()}

    def totals(self, run: Run, clear: bool = False) -> dict[str, float]:
        """The sums of the agent's metrics since they were last cleared."""
        state = self.loop.state
        with self.clock.timing("learning"):
            sums = np.array(self.seeds.rows(state.learner.totals))
        totals = dict(zip(sorted(self.plan.info.metrics), sums[run.index].tolist(), strict=True))
        if clear:
            sums[run.index] = 0
            cleared = hosts.spread(
                sums.reshape(state.learner.totals.shape), self.plan.stages.mesh, self.seeds.layout(SHARED)
            )
            self.loop.state = state._replace(learner=state.learner._replace(totals=cleared))
        return totals

    def save(self, run: Run) -> None:
        number = 0 if run.number is None else run.number + 1
        progress = vars(run.progress) | {
            "agent_steps": run.board.agent_steps,
            "updates": self.updates,
            "metrics": sorted(self.plan.info.metrics),
            "scores": run.board.scores.tolist(),
            "lengths": run.board.lengths.tolist(),
            "replay": run.replay_files.save(self.replay(run), number),
            "seconds": self.seconds(run),
        }
        checkpoints.save(run.folder.checkpoints, number, self._items(self.loop.state, run), progress)
        run.number = number
        if hosts.is_first():
            run.replay_files.remove_unlisted()

    def _items(self, state: TrainState, run: Run) -> dict[str, Any]:
        learner = self._learner.read(state.learner, run.index)
        items = {"agent": learner.agent, "learner": learner._replace(agent=None)}
        return items | {"actor": self._actor.read(state.actor, run.index)} if self._on_device else items

    def _restore(self, state: TrainState, run: Run, number: int) -> TrainState:
        templates = self._items(state, run)
        items = {
            name: checkpoints.load(run.folder.checkpoints, number, name, tree, strict=name != "learner")
            for name, tree in templates.items()
        }
        if run.saved.get("metrics") != sorted(self.plan.info.metrics):  # the sums not yet logged are of other metrics
            items["learner"] = items["learner"]._replace(totals=templates["learner"].totals)
            run.progress.logged_updates = int(hosts.local(items["learner"].updates))
        empty = self._replay.read(state.replay, run.index)
        replay = run.replay_files.load(empty, run.saved["replay"], episodes_go_on=self._on_device)
        actor = state.actor
        if self._on_device:
            run.board.scores[:], run.board.lengths[:] = run.saved["scores"], run.saved["lengths"]
            actor = self._actor.write(actor, run.index, items["actor"])
        learner = self._learner.write(state.learner, run.index, items["learner"]._replace(agent=items["agent"]))
        return TrainState(learner, actor, self._replay.write(state.replay, run.index, replay))
