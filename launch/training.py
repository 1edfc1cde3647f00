"""Driving a run to its budget: logging, evaluating and saving on the way."""

import contextlib
import dataclasses
import json
import statistics
import time
from pathlib import Path

import jax
import numpy as np

from .display import Display
from .loop.clock import Clock
from .loop.evaluation import Evaluator
from .loop.plan import Plan
from .loop.videos import Filmer
from .runtime import StopRequest
from .session import Session
from .storage.folder import RunFolder, write_json
from .storage.logs import Logs

WORKING = ("environment", "acting", "replay", "learning", "other")


@dataclasses.dataclass(frozen=True)
class Summary:
    """A finished run. `summary.json` holds all but the directory."""

    directory: Path
    agent_steps: int
    env_steps: int
    updates: int
    seconds: float
    parameters: int
    replay_size: int
    mean_return: float | None  # of the final evaluation


def run(plan: Plan, folder: RunFolder, clock: Clock, display: Display) -> Summary:
    """Trains in a locked folder, from its latest checkpoint if it has one."""
    with contextlib.ExitStack() as cleanup:
        stop = cleanup.enter_context(StopRequest().listening())
        cleanup.enter_context(display)
        session = Session(plan, folder, clock, cleanup)
        if folder.summary.exists() and session.board.agent_steps >= plan.config.steps:
            return Summary(folder.path, **json.loads(folder.summary.read_bytes()))
        folder.summary.unlink(missing_ok=True)
        logs = Logs(folder, session.board.agent_steps, plan.specs.action_repeat)
        cleanup.callback(logs.close)
        return _Trainer(plan, folder, clock, display, session, logs, stop).run()


class _Trainer:
    def __init__(
        self,
        plan: Plan,
        folder: RunFolder,
        clock: Clock,
        display: Display,
        session: Session,
        logs: Logs,
        stop: StopRequest,
    ) -> None:
        self._plan, self._folder, self._clock, self._display = plan, folder, clock, display
        self._session, self._logs, self._stop = session, logs, stop
        self._settings = settings = plan.config.loop
        self._log_every = settings.log_every or int(np.clip(plan.config.steps // 50, 1, 50_000))
        self._evaluator = None
        if settings.eval_episodes:
            stages = plan.stages
            self._evaluator = Evaluator(plan.config, stages.agent, settings.eval_episodes, stages.mesh, clock)
        self._filmer = Filmer(plan.stages, clock)
        self._started = self._logged = session.board.agent_steps, self._working_seconds()
        self._saved_at, self._save_seconds = time.monotonic(), 0.0
        self._saved_steps = session.board.agent_steps

    def run(self) -> Summary:
        board, budget = self._session.board, self._plan.config.steps
        while board.agent_steps < budget:
            next_log = min(budget, _next_multiple(board.agent_steps, self._log_every))
            next_eval = _next_multiple(self._session.evaluated_at, self._settings.eval_every or budget)
            next_video = min(budget, _next_multiple(board.agent_steps, self._settings.video_every or -(-budget // 5)))
            self._advance(min(next_log, next_eval, next_video))
            finished = board.agent_steps >= budget
            if finished:
                self._session.loop.finish()
            if board.agent_steps >= next_log:
                self._log()
            if board.agent_steps >= next_video:
                for name, frames in self._filmer(self._session.loop.state).items():
                    self._logs.video(board.agent_steps, name, frames)
            if board.agent_steps >= next_eval and not finished:
                self._evaluate()
                self._session.evaluated_at = board.agent_steps
            if finished or self._checkpoint_is_due():
                self._checkpoint()
            self._stop_if_asked()
        return self._conclude(self._evaluate())

    def _advance(self, target: int) -> None:
        board = self._session.board
        episodes = board.record(self._session.loop.advance(target - board.agent_steps))
        self._logs.train_episodes(episodes)
        self._session.unlogged_scores += [episode.score for episode in episodes]
        self._display.update(board.agent_steps, episodes, self._steps_per_second(self._started))

    def _working_seconds(self) -> float:
        seconds = self._clock.seconds
        return sum(seconds[activity] for activity in WORKING)

    def _steps_per_second(self, since: tuple[int, float]) -> float:
        return (self._session.board.agent_steps - since[0]) / (self._working_seconds() - since[1])

    def _finite_totals(self) -> dict[str, float]:
        """The sums of the agent's metrics since the last log. Raises if learning has diverged."""
        with self._clock.timing("learning"):
            sums = np.asarray(self._session.loop.state.learner.totals).tolist()
        totals = dict(zip(sorted(self._plan.info.metrics), sums, strict=True))
        for name in sorted(totals, key=lambda name: "loss" not in name):
            if not np.isfinite(totals[name]):
                raise FloatingPointError(
                    f"learning diverged: {name} is {totals[name]} by step {self._session.board.agent_steps:,}."
                )
        return totals

    def _log(self) -> None:
        session, totals = self._session, self._finite_totals()
        state, seconds = session.loop.state, session.seconds
        updates = int(state.learner.updates)
        count = updates - session.logged_updates
        values = {"updates": updates, "seconds": sum(seconds.values())}
        values["steps_per_second"] = self._steps_per_second(self._logged)
        values |= {"return/train": statistics.fmean(session.unlogged_scores)} if session.unlogged_scores else {}
        values |= {name: total / count for name, total in totals.items() if count}
        values |= {f"time/{activity}": spent for activity, spent in seconds.items()}
        self._logs.metrics(session.board.agent_steps, values)
        self._display.milestone()

        zeros = jax.device_put(np.zeros(len(totals), np.float32), state.learner.totals.sharding)
        session.loop.state = state._replace(learner=state.learner._replace(totals=zeros))
        session.logged_updates, session.unlogged_scores = updates, []
        self._logged = session.board.agent_steps, self._working_seconds()

    def _evaluate(self) -> float | None:
        if self._evaluator is None:
            return None
        session, agent = self._session, self._plan.stages.agent
        self._display.busy("evaluating")
        state = session.loop.state
        key = jax.random.fold_in(session.eval_key, int(state.actor.ticks))
        episodes = self._evaluator(agent.acting_params(state.learner.agent), key, self._stop_if_asked)
        self._logs.eval_episodes(session.board.agent_steps, episodes)
        mean = statistics.fmean(episode.score for episode in episodes)
        self._display.say(
            f"step {session.board.agent_steps:,}  evaluation return {mean:.1f} ({len(episodes)} episodes)"
        )
        return mean

    def _checkpoint_is_due(self) -> bool:
        interval = self._settings.checkpoint_seconds
        return time.monotonic() - self._saved_at >= (max(30, 50 * self._save_seconds) if interval is None else interval)

    def _checkpoint(self) -> None:
        self._finite_totals()  # a diverged state never replaces a good one
        start = self._clock.seconds["checkpointing"]
        with self._clock.timing("checkpointing"):
            self._logs.sync()
            self._session.save()
        self._saved_steps = self._session.board.agent_steps
        self._saved_at, self._save_seconds = time.monotonic(), self._clock.seconds["checkpointing"] - start

    def _stop_if_asked(self) -> None:
        if self._stop.received is not None:
            steps = self._session.board.agent_steps
            if steps != self._saved_steps:
                self._checkpoint()
            self._display.say(f"Saved at step {steps:,}. Continue with: planax resume {self._folder.path}")
            self._stop.obey()

    def _conclude(self, mean_return: float | None) -> Summary:
        state, agent_steps = self._session.loop.state, self._session.board.agent_steps
        figures = {
            "agent_steps": agent_steps,
            "env_steps": agent_steps * self._plan.specs.action_repeat,
            "updates": int(state.learner.updates),
            "seconds": sum(self._session.seconds.values()),
            "parameters": self._plan.parameters,
            "replay_size": (int(state.replay.ticks) - int(state.replay.oldest)) * self._settings.envs,
            "mean_return": mean_return,
        }
        write_json(self._folder.summary, figures)
        return Summary(self._folder.path, **figures)


def _next_multiple(value: int, period: int) -> int:
    return (value // period + 1) * period
