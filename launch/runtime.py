"""The process around a run: its devices, JAX's compilation cache, and signals."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax


def unusable_gpu() -> str | None:
    """A warning with the fix, if the machine shows a GPU and JAX fell back to the CPU unasked."""
    chosen = jax.config.values["jax_platforms"] or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if jax.default_backend() != "cpu" or chosen or not any(Path("/dev").glob("nvidia[0-9]*")):
        return None
    return "This machine has an NVIDIA GPU that JAX cannot use. Install its plugin: pip install 'jax[cuda13]'"


def enable_compilation_cache() -> str:
    """Keeps compiled programs between runs, in the user's cache unless JAX was told of a place."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        jax.config.update("jax_compilation_cache_dir", str(home / "planax" / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    return jax.config.values["jax_compilation_cache_dir"]


class StopRequest:
    """Holds back Ctrl-C and SIGTERM until the loop can save. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.received: int | None = None

    @contextlib.contextmanager
    def listening(self) -> Iterator["StopRequest"]:
        in_main_thread = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
        previous = {number: signal.signal(number, self._note) for number in signals}
        try:
            yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def obey(self) -> None:
        """Raises what the signal would have, if there was one."""
        if self.received == signal.SIGINT:
            raise KeyboardInterrupt
        if self.received is not None:
            raise SystemExit(128 + self.received)

    def _note(self, number: int, _frame: Any) -> None:
        if self.received == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
