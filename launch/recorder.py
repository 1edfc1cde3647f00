"""All that is written about one run as it trains: logs, videos, snapshots, evaluations, checkpoints, its summary."""

import dataclasses
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from .display import Display
from .loop import hosts
from .loop.evaluation import Evaluator
from .loop.inspection import Inspector
from .loop.machine import seed_keys
from .loop.programs import Program
from .loop.scoreboard import Episode, Tally
from .session import Run, Session
from .storage import snapshots
from .storage.folder import write_json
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


class Tools(NamedTuple):
    """What the seeds of a session share."""

    evaluator: Evaluator | None
    inspector: Inspector
    display: Display
    between_chunks: Callable[[], None]  # of an evaluation


@dataclasses.dataclass
class Job:
    """Something done every `period` agent steps."""

    action: Callable[[], Any]
    period: int
    done_at: int
    at_the_end: bool

    @property
    def due_at(self) -> int:
        return (self.done_at // self.period + 1) * self.period


class Recorder:
    """Every host does the same work, and the first writes."""

    def __init__(self, session: Session, run: Run, logs: Logs, tools: Tools) -> None:
        self._session, self.run, self._logs, self._tools = session, run, logs, tools
        self._agent, settings, budget = session.plan.agent, run.config.loop, run.config.steps
        steps, fifth, never = run.board.agent_steps, max(1, -(-budget // 5)), 2**62
        two_players = session.plan.specs.allows_matches
        self._jobs = [
            Job(self.log, settings.log_every or int(np.clip(budget // 50, 1, 50_000)), steps, True),
            Job(self._film, settings.video_every or fifth, steps, True),
            Job(self._keep_snapshot, settings.snapshot_every or (fifth if two_players else never), steps, False),
            Job(self._evaluate_on_the_way, settings.eval_every or never, run.progress.evaluated_at, False),
        ]
        self._started = self._logged = steps, self._working_seconds()
        self._saved = steps, session.updates

    @property
    def steps_left(self) -> int:
        return self.run.config.steps - self.run.board.agent_steps

    @property
    def steps_to_next_job(self) -> int:
        return min(self.steps_left, *(job.due_at - self.run.board.agent_steps for job in self._jobs))

    @property
    def steps_per_second(self) -> float:
        return self._rate(self._started)

    def record(self, tallies: Tally) -> list[Episode]:
        episodes = self.run.board.record(tallies)
        self._logs.train_episodes(episodes)
        self.run.progress.unlogged_scores += [episode.score for episode in episodes]
        return episodes

    def do_due_jobs(self) -> None:
        steps = self.run.board.agent_steps
        for job in self._jobs:
            if job.at_the_end if self.steps_left <= 0 else steps >= job.due_at:
                job.action()
                job.done_at = steps

    def log(self) -> None:
        progress, totals = self.run.progress, self._finite_totals(clear=True)
        diagnostics = self._inspect(self._tools.inspector.diagnostics)
        updates, seconds = self._session.updates, self._session.seconds(self.run)
        count = updates - progress.logged_updates
        values = {"updates": updates, "seconds": sum(seconds.values()), "steps_per_second": self._rate(self._logged)}
        values |= {"return/train": statistics.fmean(progress.unlogged_scores)} if progress.unlogged_scores else {}
        values |= {name: total / count for name, total in totals.items() if count}
        values |= {name: float(value) for name, value in diagnostics.items() if np.isfinite(value)}
        values |= {f"time/{activity}": spent for activity, spent in seconds.items()}
        self._logs.metrics(self.run.board.agent_steps, values)
        if self.run.index == 0:
            self._tools.display.milestone()
        progress.logged_updates, progress.unlogged_scores = updates, []
        self._logged = self.run.board.agent_steps, self._working_seconds()

    def checkpoint(self) -> None:
        """Saves, unless nothing has happened since the last time."""
        now = self.run.board.agent_steps, self._session.updates
        if now != self._saved:
            self._finite_totals()  # a diverged state never replaces a good one
            with self._session.clock.timing("checkpointing"):
                self._require_finite_params()
                self._logs.sync()
                self._session.save(self.run)
            self._saved = now

    def conclude(self) -> Summary:
        session, agent_steps = self._session, self.run.board.agent_steps
        self.checkpoint()
        mean_return, held = self._evaluate(), session.ticks - session.seeds.common(session.loop.state.replay.oldest)
        figures = {
            "agent_steps": agent_steps,
            "env_steps": agent_steps * session.plan.specs.action_repeat,
            "updates": session.updates,
            "seconds": sum(session.seconds(self.run).values()),
            "parameters": session.plan.parameters,
            "replay_size": held * self.run.config.loop.envs,
            "mean_return": mean_return,
        }
        if hosts.is_first():
            write_json(self.run.folder.summary, figures)
        return Summary(self.run.folder.path, **figures)

    def _working_seconds(self) -> float:
        seconds = self._session.clock.seconds
        return sum(seconds[activity] for activity in WORKING)

    def _rate(self, since: tuple[int, float]) -> float:
        return (self.run.board.agent_steps - since[0]) / (self._working_seconds() - since[1])

    def _finite_totals(self, clear: bool = False) -> dict[str, float]:
        totals = self._session.totals(self.run, clear)
        for name in sorted(totals, key=lambda name: "loss" not in name):
            if not np.isfinite(totals[name]):
                raise self._diverged(f"{name} is {totals[name]}")
        return totals

    def _require_finite_params(self) -> None:
        """The last update may have ruined them, though its own loss was finite."""
        params = self._session.learner(self.run).agent.params
        if not all(np.isfinite(hosts.local(leaf)).all() for leaf in jax.tree.leaves(params)):
            raise self._diverged("some parameters are not finite")

    def _diverged(self, sign: str) -> FloatingPointError:
        where = f"by step {self.run.board.agent_steps:,} of seed {self.run.config.seed}"
        return FloatingPointError(f"learning diverged: {sign} {where}.")

    def _acting_params(self) -> Any:
        return self._agent.acting_params(self._session.learner(self.run).agent)

    def _inspect(self, question: Program | None) -> dict[str, np.ndarray]:
        if question is None or not self._session.updates:  # before the first, replay may hold no window
            return {}
        return self._tools.inspector.ask(question, self._session.learner(self.run), self._session.replay(self.run))

    def _film(self) -> None:
        for name, frames in self._inspect(self._tools.inspector.videos).items():
            self._logs.video(self.run.board.agent_steps, name, frames)

    def _keep_snapshot(self) -> None:
        params = hosts.local(self._acting_params())
        if hosts.is_first():
            snapshots.save(self.run.folder.snapshots, self.run.board.agent_steps, params)

    def _evaluate_on_the_way(self) -> None:
        self._evaluate()
        self.run.progress.evaluated_at = self.run.board.agent_steps

    def _evaluate(self) -> float | None:
        evaluator, _, display, between_chunks = self._tools
        if evaluator is None:
            return None
        display.busy("evaluating")
        key, steps = (
            jax.random.fold_in(seed_keys(self.run.config.seed)[2], self._session.ticks),
            self.run.board.agent_steps,
        )
        episodes = evaluator(self._acting_params(), key, between_chunks)
        self._logs.eval_episodes(steps, episodes)
        mean = statistics.fmean(episode.score for episode in episodes)
        whose = f"seed {self.run.config.seed}  " * bool(self._session.seeds.shape)
        display.say(f"{whose}step {steps:,}  evaluation return {mean:.1f} ({len(episodes)} episodes)")
        return mean
