"""A run folder: claiming it, and its two JSON files."""

import contextlib
import fcntl
import importlib.metadata
import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError

FORMAT = 1
CONTENTS = ("config.json", "episodes.jsonl", "metrics.jsonl", "summary.json", "checkpoints", "replay", "snapshots")
PACKAGES = ("planax", "jax", "jaxlib", "flax", "optax", "mctx", "rlax", "envpool", "pgx", "numpy")


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()  # orbax takes no relative path
        self.checkpoints, self.replay = self.path / "checkpoints", self.path / "replay"
        self.episodes, self.metrics = self.path / "episodes.jsonl", self.path / "metrics.jsonl"
        self.summary, self.snapshots = self.path / "summary.json", self.path / "snapshots"

    def seeds(self) -> list["RunFolder"]:
        """The runs that `--seeds` made here, or else this one."""
        found = [] if (self.path / "config.json").exists() else self.path.glob("seed*/config.json")
        return [RunFolder(path.parent) for path in sorted(found, key=lambda path: (len(str(path)), path))] or [self]

    def require_new(self) -> None:
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"{nearest} is a file, so {self.path} cannot be a run folder.")
        if not os.access(nearest, os.W_OK):
            raise UsageError(f"{nearest} cannot be written to. Choose another --out.")
        for name in CONTENTS:
            if (self.path / name).exists():
                raise UsageError(
                    f"{self.path} already holds a run ({name}).\n"
                    "Continue it with `planax resume`, or choose another --out."
                )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from training here. The system lets go when this one dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"{self.path} is in use by another process.") from None
            yield
        finally:
            os.close(descriptor)

    def write_config(self, config: dict[str, Any]) -> None:
        write_json(self.path / "config.json", {"format": FORMAT, **config, "versions": versions()})

    def read_config(self) -> dict[str, Any]:
        path = self.path / "config.json"
        try:
            config = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            some = self.seeds()[0].path
            hint = "" if some == self.path else f" Name one of its seeds, such as {some}."
            raise UsageError(f"{self.path} holds no run: it has no config.json.{hint}") from None
        except ValueError as error:
            raise UsageError(f"{path} is damaged: {error}.") from None
        expected = ("format", "agent", "env", "preset", "steps", "seed", "settings", "specs")
        missing = [key for key in expected if not isinstance(config, dict) or key not in config]
        if "format" not in missing and config["format"] != FORMAT:
            raise UsageError(f"{path} has format {config['format']}, and this planax reads {FORMAT}. Upgrade planax.")
        if missing:
            raise UsageError(f"{path} is not a planax run's: it lacks {missing[0]!r}.")
        return config


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: importlib.metadata.version(name) for name in PACKAGES}


@contextlib.contextmanager
def durable(path: Path) -> Iterator[Any]:
    """A binary file that takes its name only once it is whole and on the disk."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    with durable(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")
