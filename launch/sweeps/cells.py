"""A cell of a sweep: one run. Its folder is all the state there is, so a sweep can be killed at any moment."""

import contextlib
import dataclasses
import fcntl
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..storage.folder import RunFolder

LOG = "sweep.log"


@dataclasses.dataclass(frozen=True)
class Cell:
    name: str  # its folder, below the sweep's
    directory: Path
    agent: str
    env: str
    preset: str
    steps: int
    seed: int
    overrides: Mapping[str, Any] = dataclasses.field(compare=False)

    @property
    def has_started(self) -> bool:
        return (self.directory / "config.json").exists()

    def summary(self) -> dict[str, Any] | None:
        """What the run ended with, once it has reached this cell's budget."""
        try:
            summary = json.loads(RunFolder(self.directory).summary.read_bytes())
        except FileNotFoundError:
            return None
        return summary if summary["agent_steps"] >= self.steps else None

    def last_words(self, lines: int = 1) -> str:
        with contextlib.suppress(FileNotFoundError), (self.directory / LOG).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
            return " ".join(log.read().decode(errors="replace").strip().splitlines()[-lines:])
        return ""

    def launch(self, variables: Mapping[str, str]) -> subprocess.Popen[bytes] | None:
        """Trains or resumes in a new process, unless another process has the cell.

        The claim is a lock on the log, which the trainer inherits. It thus lasts from before the trainer starts until
        it ends, even if the sweep dies first.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        with (self.directory / LOG).open("ab") as log:
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            if self.summary():
                return None
            command = [sys.executable, "-P", "-m", f"{__package__}.trainer", *self._arguments()]
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, **variables}
            )

    def _arguments(self) -> list[str]:
        flags = [f"--steps={self.steps}"]
        for name, value in self.overrides.items():
            flags.append(f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}")
        if self.has_started:
            return ["resume", str(self.directory), *flags]
        new = [f"--preset={self.preset}", f"--seed={self.seed}", f"--out={self.directory}"]
        return ["train", self.agent, self.env, *new, *flags]
