"""Numbered orbax checkpoints. Each is whole or absent, whenever the process is killed."""

import contextlib
import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from .leaves import by_name, fill

KEPT = 2  # so that the one that `planax eval` is reading outlives the next save


def latest(directory: Path) -> int | None:
    """The number of the newest whole checkpoint."""
    return max((int(path.name) for path in directory.glob("*") if path.name.isdigit()), default=None)


def save(directory: Path, number: int, trees: dict[str, Any], progress: dict[str, Any]) -> None:
    """Saves each pytree as an item that can be loaded by itself."""
    items = {name: ocp.args.StandardSave(by_name(tree)) for name, tree in trees.items()}  # pyright: ignore
    options = ocp.CheckpointManagerOptions(
        max_to_keep=KEPT, enable_async_checkpointing=False, cleanup_tmp_directories=True
    )
    with _failing_plainly(directory), contextlib.closing(ocp.CheckpointManager(directory, options=options)) as manager:
        manager.save(number, args=ocp.args.Composite(**items, progress=ocp.args.JsonSave(progress)))  # pyright: ignore


@contextlib.contextmanager
def _failing_plainly(directory: Path) -> Iterator[None]:
    """On a full disk, each of orbax's threads logs a traceback, and what it raises is a `ValueError`."""
    logging.getLogger("absl").addFilter(_is_not_raised_too)
    try:
        yield
    except ValueError as error:
        if not (code := re.search(r"os_error_code='(\d+)'", str(error))):
            raise
        raise OSError(int(code[1]), os.strerror(int(code[1])), str(directory)) from None


def _is_not_raised_too(record: logging.LogRecord) -> bool:
    return "_SignalingThread.run() raised" not in str(record.msg)


def load(directory: Path, number: int, item: str, template: Any, *, strict: bool = True) -> Any:
    """One item, laid out as `template` is, whatever mesh saved it. Unless `strict`, arrays are padded or cut to fit."""
    wanted = {
        name: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=leaf.sharding)
        for name, leaf in by_name(template).items()
    }
    with ocp.StandardCheckpointer() as checkpointer:
        return fill(template, checkpointer.restore(directory / str(number) / item, wanted, strict=strict))


def load_progress(directory: Path, number: int) -> dict[str, Any]:
    return json.loads((directory / str(number) / "progress" / "metadata").read_bytes())
