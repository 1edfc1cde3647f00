"""Driving a session to its budget."""

import contextlib
import time

import jax

from .display import Display
from .loop import hosts
from .loop.evaluation import Evaluator
from .loop.inspection import Inspector
from .loop.scoreboard import Tally
from .recorder import Recorder, Summary, Tools
from .runtime import StopRequest
from .session import Session
from .storage import snapshots
from .storage.logs import Logs

FINAL_LOGS = 50
FINAL_STRIDE = 50  # updates between looks at the clock and at signals
PROFILE_SECONDS = 3


class Trainer:
    """A seed is concluded as soon as it has its steps. The others then carry it along unwatched."""

    def __init__(self, session: Session, display: Display, stop: StopRequest, cleanup: contextlib.ExitStack) -> None:
        self._session, self._display, self._stop = session, display, stop
        plan, clock = session.plan, session.clock
        self._settings, self._active = plan.config.loop, []
        episodes, stages = self._settings.eval_episodes, plan.stages
        evaluator = Evaluator(plan.config, plan.agent, episodes, stages.mesh, clock) if episodes else None
        tools = Tools(
            evaluator, Inspector(plan.agent, stages, clock), display, lambda: self._save_or_stop(on_time=False)
        )
        for run in session.runs:
            logs = Logs(run.folder if hosts.is_first() else None, run.config, plan.specs.action_repeat)
            cleanup.enter_context(logs.opened_at(run.board.agent_steps, session.updates))
            if hosts.is_first():
                snapshots.cut_after(run.folder.snapshots, run.board.agent_steps)
            self._active.append(Recorder(session, run, logs, tools))
        self._saved_at, self._save_seconds = time.monotonic(), 0.0

    def run(self, profile: bool) -> list[Summary]:
        summaries: dict[int, Summary] = {}
        while self._active:
            done = [recorder for recorder in self._active if recorder.steps_left <= 0]
            if profile and not done and self._session.updates:
                profile = False
                self._profile()
            # Final updates come to all seeds at once, so they wait for the last to have its steps.
            elif not done or (self._settings.final_updates and len(done) < len(self._active)):
                self._advance()
            else:
                self._finish_learning(done)
                for recorder in done:
                    summaries[recorder.run.index] = recorder.conclude()
                    self._active.remove(recorder)
        return [summaries[index] for index in sorted(summaries)]

    def _advance(self) -> None:
        session, shown = self._session, self._active[0]
        collecting = {recorder.run.index: recorder for recorder in self._active if recorder.steps_left > 0}
        steps = [collecting[run.index].steps_to_next_job if run.index in collecting else 2**30 for run in session.runs]
        tallies = session.loop.advance(steps)
        episodes = [e for each in self._active for e in each.record(Tally(*(x[each.run.index] for x in tallies)))]
        self._display.update(shown.run.board.agent_steps, episodes, shown.steps_per_second)
        if any(recorder.steps_left <= 0 for recorder in collecting.values()):
            session.loop.update_until(session.plan.schedule.due(session.ticks))  # those that a lag still owes
        for recorder in collecting.values():
            recorder.do_due_jobs()
        self._save_or_stop()

    def _finish_learning(self, recorders: list[Recorder]) -> None:
        session, count = self._session, self._settings.final_updates
        last = count + (session.plan.schedule.due(session.ticks) if session.plan.config.steps else 0)
        period = max(1, count // FINAL_LOGS)
        while (updates := session.updates) < last:
            next_log = last - (last - updates - 1) // period * period
            session.loop.update_until(min(next_log, updates + FINAL_STRIDE))
            self._display.busy(f"{last - session.updates:,} updates left", is_status=True)
            for recorder in recorders if session.updates == next_log else ():
                recorder.log()
            self._save_or_stop()

    def _profile(self) -> None:
        """Traces a few seconds of training."""
        directory, end = self._session.runs[0].folder.path / "profile", time.monotonic() + PROFILE_SECONDS
        with jax.profiler.trace(directory):
            while all(r.steps_left > 0 for r in self._active) and not hosts.greatest(time.monotonic() > end)[0]:
                self._advance()
        self._display.say(f"A trace is in {directory}.")

    def _save_or_stop(self, on_time: bool = True) -> None:
        interval = self._settings.checkpoint_seconds
        interval = max(30, 50 * self._save_seconds) if interval is None else interval
        waited = time.monotonic() - self._saved_at >= interval
        is_due, signal = hosts.greatest(on_time and waited, self._stop.received or 0)
        if is_due or signal:
            start = self._session.clock.seconds["checkpointing"]
            for recorder in self._active:
                recorder.checkpoint()
            self._saved_at, self._save_seconds = time.monotonic(), self._session.clock.seconds["checkpointing"] - start
        if signal:
            folder, steps = self._active[0].run.folder.path, self._active[0].run.board.agent_steps
            where = folder.parent if self._session.seeds.shape else folder
            self._display.say(f"Saved at step {steps:,}. Continue with: planax resume {where}")
            self._stop.received = signal  # it may have come to another host
            self._stop.obey()
