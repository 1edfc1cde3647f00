"""A run's experience as one `.npz` file that holds nothing of its agent."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...envs.errors import UsageError
from . import checkpoints
from .folder import RunFolder, durable
from .replay_files import Segment, read_segment, require_files

FORMAT = 1
_STEP, _ACTION = "steps.timestep.", "steps.action"


def export(folder: RunFolder, path: Path) -> int:
    """Writes the steps that replay held at the latest checkpoint, one of its files at a time. Returns how many."""
    stored, number = folder.read_config(), checkpoints.latest(folder.checkpoints)
    if number is None:
        raise UsageError(f"{folder.path} has no checkpoint yet.")
    index, streams = checkpoints.load_progress(folder.checkpoints, number)["replay"], stored["settings"]["loop.envs"]
    require_files(folder.replay, index)
    segments = [Segment(**each) for each in index["files"] if not each["revised"]]
    ticks = index["ticks"] - index["oldest"]
    header = {"format": FORMAT, "env": stored["env"], "specs": stored["specs"], "streams": streams, "ticks": ticks}
    with durable(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", json.dumps(header | {"parts": len(segments)}, indent=2))
        for part, segment in enumerate(segments):
            for name, array in read_segment(folder.replay, segment, index["breaks"]).items():
                if name.startswith((_STEP, _ACTION)):
                    short = name.removeprefix(_STEP).removeprefix("steps.")
                    with archive.open(f"{part}/{short}.npy", "w", force_zip64=True) as member:
                        np.save(member, array[:, max(0, index["oldest"] - segment.start) :], allow_pickle=False)
    return streams * ticks


def read_header(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header.json"))
        if header["format"] != FORMAT:
            raise UsageError(f"{path} has format {header['format']}, and this planax reads {FORMAT}. Upgrade planax.")
        return {name: header[name] for name in ("env", "specs", "streams", "ticks", "parts")}
    except OSError as error:
        raise UsageError(f"cannot read the data set {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, KeyError, TypeError, json.JSONDecodeError):
        raise UsageError(f"{path} is not a whole data set. `planax export DIR FILE --replay` writes one.") from None


def read_parts(path: Path) -> Iterator[dict[str, np.ndarray]]:
    """`[streams, ticks, ...]` arrays by name, for one stretch of time after another."""
    with np.load(path, allow_pickle=False) as file:
        for part in range(read_header(path)["parts"]):
            yield {name.partition("/")[2]: file[name] for name in file.files if name.startswith(f"{part}/")}
