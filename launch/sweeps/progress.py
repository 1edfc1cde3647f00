"""What a sweep shows: a line for each event, and on a terminal how far each running cell is."""

import time
from collections.abc import Collection

from rich.console import Console
from rich.live import Live
from rich.text import Text

from .cells import Cell

MOST_CELLS_SHOWN = 16


class Progress:
    def __init__(self, total: int, done: int, quiet: bool) -> None:
        self._total, self._done, self._failed, self._shown_at = total, done, 0, 0.0
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._live = Live(console=self._console, transient=True, auto_refresh=False)

    def __enter__(self) -> "Progress":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, message: str) -> None:
        self._console.print(message)

    def finished(self, cell: Cell) -> None:
        self._done += 1
        summary = cell.summary() or {}
        score = "" if summary.get("mean_return") is None else f"return {summary['mean_return']:.1f}, "
        self.say(f"[{self._done}/{self._total}] {cell.name}: {score}{summary['seconds']:,.0f} s")

    def failed(self, cell: Cell, cause: str) -> None:
        self._failed += 1
        self.say(f"FAILED {cell.name}: {cause}")

    def show(self, running: Collection[Cell]) -> None:
        if not self._live.is_started or time.monotonic() - self._shown_at < 1:
            return
        lines = [f"{self._done} of {self._total} done, {len(running)} under way, {self._failed} failed"]
        started = sorted((cell for cell in running if cell.has_started), key=lambda cell: cell.name)
        lines += [f"  {cell.name}  {cell.last_words()}" for cell in started[:MOST_CELLS_SHOWN]]
        self._live.update(Text("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True)
        self._shown_at = time.monotonic()
