"""What a run shows while it trains: a bar on a terminal, and a line at each log anywhere else."""

import collections
import datetime
import statistics
from collections.abc import Sequence

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from .loop.scoreboard import Episode

RECENT_EPISODES = 20


class Display:
    def __init__(self, budget: int, quiet: bool) -> None:
        self._budget = budget
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, transient=True, disable=not self._console.is_terminal)
        self._task = self._bar.add_task("compiling", total=budget or None)
        self._scores: collections.deque[float] = collections.deque(maxlen=RECENT_EPISODES)
        self._status = ""

    def __enter__(self) -> "Display":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def busy(self, activity: str, is_status: bool = False) -> None:
        self._status = activity if is_status else self._status
        self._bar.update(self._task, description=activity)

    def update(self, agent_steps: int, episodes: Sequence[Episode], steps_per_second: float) -> None:
        self._scores.extend(episode.score for episode in episodes)
        score = f"{statistics.fmean(self._scores):.1f}" if self._scores else "-"
        left = datetime.timedelta(seconds=round(max(0, self._budget - agent_steps) / max(steps_per_second, 1e-3)))
        self._status = f"step {agent_steps:,}  return {score}  {steps_per_second:,.0f} steps/s  {left} left"
        self._bar.update(self._task, completed=agent_steps, description=self._status)

    def milestone(self) -> None:
        if self._bar.disable:
            self.say(self._status)
