"""Where wall time goes."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.sharding import Mesh

from .mesh import shardings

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


class Program:
    """A function that is compiled once, on the clock. Inputs of another shape are an error, not a recompile."""

    def __init__(
        self,
        function: Callable[..., Any],
        clock: Clock,
        mesh: Mesh,
        inputs: tuple[Any, ...],
        outputs: Any,
        donate: tuple[int, ...] = (),
    ) -> None:
        ins, outs = shardings(mesh, inputs), shardings(mesh, outputs)
        self._jitted = jax.jit(function, in_shardings=ins, out_shardings=outs, donate_argnums=donate)
        self._clock = clock
        self._compiled: Callable[..., Any] | None = None

    def compile(self, *arguments: Any) -> Callable[..., Any]:
        if self._compiled is None:
            with self._clock.timing("compiling"):
                self._compiled = self._jitted.lower(*arguments).compile()
        return self._compiled

    def __call__(self, *arguments: Any) -> Any:
        return self.compile(*arguments)(*arguments)
