"""A run's experience as one `.npz` file that holds nothing of its agent."""

import contextlib
import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from dm_env import specs

from ...envs.errors import UsageError
from ..user_files import parsing, read_array
from . import checkpoints
from .folder import RunFolder, durable
from .replay_files import Segment, read_segment, require_files

FORMAT = 1
MAX_HEADER_BYTES = 2**26
_HEADER = {"format": int, "env": str, "specs": dict, "streams": int, "ticks": int, "parts": int}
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
    with _opened(path) as archive:
        if "header.json" not in archive.namelist():
            raise ValueError("it has no header.json. `planax export DIR FILE --replay` writes one")
        _require_at_most(archive, "header.json", MAX_HEADER_BYTES)
        header = json.loads(archive.read("header.json"))
        if header.get("format", FORMAT) != FORMAT:
            raise UsageError(f"{path} has format {header['format']}, and this planax reads {FORMAT}. Upgrade planax.")
        for name, kind in _HEADER.items():
            if type(header.get(name)) is not kind or (kind is int and not 0 < header[name] < 2**31):
                raise ValueError(f"its header has no valid {name!r}")
    return header


def read_parts(path: Path, arrays: Mapping[str, specs.Array]) -> Iterator[dict[str, np.ndarray]]:
    """`[streams, ticks, ...]` arrays by name, for one stretch of time after another. Each step must fit its spec."""
    header, ticks = read_header(path), 0
    with _opened(path) as archive:
        for part in range(header["parts"]):
            found = {name: _read_steps(archive, f"{part}/{name}", spec, header) for name, spec in arrays.items()}
            if len(lengths := {array.shape[1] for array in found.values()}) > 1:
                raise ValueError(f"the arrays of part {part} differ in their ticks")
            if (ticks := ticks + lengths.pop()) > header["ticks"]:
                break
            yield found
        if ticks != header["ticks"]:
            raise ValueError(f"its parts do not add up to the header's {header['ticks']:,} ticks")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    if not path.is_file():
        raise UsageError(f"the data set {path} is not a file.")
    with parsing(f"{path} is not a whole data set"), zipfile.ZipFile(path) as archive:
        yield archive


def _read_steps(archive: zipfile.ZipFile, name: str, spec: specs.Array, header: Mapping[str, Any]) -> np.ndarray:
    member, streams = f"{name}.npy", header["streams"]
    _require_at_most(archive, member, 8 * streams * header["ticks"] * math.prod(spec.shape) + 2**16)
    given = read_array(archive, member)
    if given.ndim < 2 or (len(given), *given.shape[2:]) != (streams, *spec.shape):
        raise ValueError(
            f"{name} has shape {list(given.shape)}, not [{', '.join(map(str, (streams, 'ticks', *spec.shape)))}]"
        )
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} does not hold numbers")
    with np.errstate(all="ignore"):
        steps = given.astype(spec.dtype, copy=False)
    valid = steps == given if steps.dtype.kind in "biu" else np.isfinite(steps)
    if isinstance(spec, specs.DiscreteArray):
        valid &= (steps >= 0) & (steps < spec.num_values)
    if not valid.all():
        index = np.unravel_index(valid.argmin(), valid.shape)
        raise ValueError(f"{name} cannot be {given[index]}, as it is in stream {index[0]} at tick {index[1]}")
    return steps


def _require_at_most(archive: zipfile.ZipFile, member: str, size: int) -> None:
    if archive.getinfo(member).file_size > size:
        raise ValueError(f"{member} unpacks to more than the {size:,} bytes that it can need")
