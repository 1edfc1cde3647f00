"""Seeing every cell through to its end: starting, requeueing and retrying."""

import collections
import itertools
import signal
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from .cells import LOG, Cell
from .progress import Progress

PRE_EMPTED = (128 + signal.SIGTERM, -signal.SIGTERM)  # with and without a checkpoint
MISTAKE = 2  # trying again would not help
LOOK_AHEAD = 64  # waiting cells that are watched, since another process may finish them


class Runner(Protocol):
    description: str
    seconds_between_polls: float

    def start(self, cells: Sequence[Cell]) -> list[Cell]:
        """Starts as many as there is room for, and returns them."""
        ...

    def ended(self) -> dict[Cell, int]:
        """The exit status of each cell that has ended since the last call."""
        ...

    def stop(self) -> str:
        """Lets go of the running cells, and says what has become of them."""
        ...


def run_cells(
    cells: Sequence[Cell], runner: Runner, retries: int, progress: Progress, should_stop: Callable[[], bool]
) -> dict[Cell, str]:
    """Returns the cause for each cell that has failed for good."""
    waiting, running = dict.fromkeys(cells), set[Cell]()
    failures, failed = collections.Counter[Cell](), {}
    try:
        while waiting or running:
            for cell in runner.start(list(waiting)):
                del waiting[cell]
                running.add(cell)
            progress.show(running)
            time.sleep(runner.seconds_between_polls)
            if should_stop():  # Ctrl-C has reached the cells too, which is no failure of theirs
                break
            for cell, status in runner.ended().items():
                running.remove(cell)
                cause = f"{cell.last_words(2 if status == MISTAKE else 1)} (status {status})".strip()
                failures[cell] += status not in PRE_EMPTED
                if cell.summary():
                    progress.finished(cell)
                elif status == MISTAKE or failures[cell] > retries:
                    failed[cell] = cause.removeprefix("planax: ")
                    progress.failed(cell, f"{failed[cell]}. See {cell.directory / LOG}")
                else:
                    waiting[cell] = None
                    progress.say(f"{'requeued' if status in PRE_EMPTED else 'retrying'} {cell.name}: {cause}")
            for cell in [cell for cell in itertools.islice(waiting, LOOK_AHEAD) if cell.summary()]:
                del waiting[cell]
                progress.finished(cell)
    finally:
        if waiting or running:
            progress.say(f"{runner.stop()} Run the sweep again to continue.")
    return failed
