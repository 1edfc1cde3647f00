"""Where wall time goes."""

import contextlib
import time
from collections.abc import Iterator

ACTIVITIES = ("environment", "acting", "replay", "learning", "compiling", "evaluating", "checkpointing", "other")


class Clock:
    """Charges each moment to the innermost activity, so that the parts add up to the whole."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = dict.fromkeys(ACTIVITIES, 0.0)
        self._activity = "other"
        self._since = time.perf_counter()

    @property
    def seconds(self) -> dict[str, float]:
        self._switch(self._activity)
        return dict(self._seconds)

    @contextlib.contextmanager
    def timing(self, activity: str) -> Iterator[None]:
        outer = self._activity
        self._switch(outer if outer == "evaluating" and activity != "compiling" else activity)
        try:
            yield
        finally:
            self._switch(outer)

    def move(self, seconds: float, source: str, destination: str) -> None:
        self._seconds[source] -= seconds
        self._seconds[destination] += seconds

    def _switch(self, activity: str) -> None:
        now = time.perf_counter()
        self._seconds[self._activity] += now - self._since
        self._activity, self._since = activity, now
