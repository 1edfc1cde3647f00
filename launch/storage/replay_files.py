"""Replay on disk: `.npz` files of `[streams, ticks, ...]` arrays, placed by serial number and not by slot.

A step is written once. Only what learning revises, the priorities and any extras that it writes back, is
written at every checkpoint. The checkpoint lists the files, so those of an unfinished save are ignored.
"""

import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.replay import ReplayState
from ...envs.errors import UsageError
from ...envs.protocols import LAST
from ..loop.clock import Clock, Program
from ..loop.mesh import SHARED, SPLIT
from ..loop.plan import Plan, size_in_bytes
from .folder import durable
from .leaves import by_name, fill

BYTES_PER_FILE = 2**26


class Segment(NamedTuple):
    file: str
    revised: bool
    start: int  # serial numbers
    stop: int


class ReplayFiles:
    def __init__(self, directory: Path, plan: Plan, clock: Clock) -> None:
        self._directory, self._mesh, self._slots = (directory, plan.stages.replay_mesh, plan.stages.replay.slots)
        self._sampling = plan.stages.replay.sampling
        self._segments: list[Segment] = []
        self._breaks: list[int] = []
        shapes = plan.replay_state
        self._span = int(np.clip(BYTES_PER_FILE * self._slots // size_in_bytes(shapes), 1, self._slots))
        names = set(_rings(shapes))
        prefixes = ("masses", "steps.extras") if plan.info.extras is not None else ("masses",)
        revised = {name for name in names if name.startswith(prefixes)}
        self._names = {True: revised, False: names - revised}

        def read(rings: Any, slots: jax.Array) -> Any:
            return jax.tree.map(lambda ring: ring[:, slots], rings)

        def write(rings: Any, slots: jax.Array, values: Any) -> Any:
            return jax.tree.map(lambda ring, x: ring.at[:, slots].set(x, mode="drop"), rings, values)

        self._read = {kind: Program(read, clock, self._mesh, (SPLIT, SHARED), SPLIT) for kind in self._names}
        self._write = {
            kind: Program(write, clock, self._mesh, (SPLIT, SHARED, SPLIT), SPLIT, donate=(0,)) for kind in self._names
        }

    def save(self, replay: ReplayState, number: int) -> dict[str, Any]:
        """Writes what checkpoint `number` needs and the disk lacks. Returns the index for it to keep."""
        self._directory.mkdir(exist_ok=True)
        oldest, ticks = int(replay.oldest), int(replay.ticks)
        segments = [segment for segment in self._segments if not segment.revised and segment.stop > oldest]
        unsaved = max([oldest] + [segment.stop for segment in segments])
        for revised, first in (False, unsaved), (True, oldest):
            rings = self._select(replay, revised)
            for start in range(first, ticks if rings else first, self._span):
                stop = min(start + self._span, ticks)
                name = f"{'revised' if revised else 'steps'}-{start}-{stop}-{number}.npz"
                arrays = jax.device_get(self._read[revised](rings, self._serials(start) % self._slots))
                with durable(self._directory / name) as file:
                    np.savez(file, allow_pickle=False, **{key: x[:, : stop - start] for key, x in arrays.items()})
                segments.append(Segment(name, revised, start, stop))
        self._segments = segments
        self._breaks = [serial for serial in self._breaks if serial >= oldest]
        files = [segment._asdict() for segment in segments]
        taken = None if replay.taken is None else np.asarray(replay.taken).tolist()
        return {"oldest": oldest, "ticks": ticks, "taken": taken, "files": files, "breaks": self._breaks}

    def remove_unlisted(self) -> None:
        """Call once the checkpoint that holds the latest index is whole."""
        listed = {segment.file for segment in self._segments}
        for path in self._directory.glob("*.npz*"):
            if path.name not in listed:
                path.unlink()

    def load(self, empty: ReplayState, index: dict[str, Any], episodes_go_on: bool) -> ReplayState:
        """Fills a replay of any capacity. Unless `episodes_go_on`, each stream's newest step ends its episode."""
        ticks = index["ticks"]
        oldest = max(index["oldest"], ticks - self._slots)
        self._segments = [Segment(**segment) for segment in index["files"]]
        self._breaks = index["breaks"] + ([] if episodes_go_on else [ticks - 1])
        parts = {revised: self._select(empty, revised) for revised in self._names}
        for segment in (segment for segment in self._segments if segment.stop > oldest):
            arrays = self._arrays(segment, parts[segment.revised], oldest)
            for start in range(segment.start, segment.stop, self._span):
                serials = self._serials(start)
                slots = np.where((serials >= oldest) & (serials < segment.stop), serials % self._slots, self._slots)
                values = {key: x.take(serials - segment.start, axis=1, mode="clip") for key, x in arrays.items()}
                parts[segment.revised] = self._write[segment.revised](parts[segment.revised], slots, values)
        counters = {"oldest": oldest, "ticks": ticks, "taken": index["taken"]}
        for name, value in counters.items():
            if value is not None:
                counters[name] = jax.device_put(np.array(value, np.int32), getattr(empty, name).sharding)
        return fill(empty, parts[False] | parts[True] | counters)

    def _arrays(self, segment: Segment, rings: dict[str, Any], oldest: int) -> dict[str, np.ndarray]:
        with np.load(self._directory / Path(segment.file).name, allow_pickle=False) as file:
            arrays = {key: file[key] for key in rings}
        for key, array in arrays.items():
            # npz holds bfloat16 as plain bytes. A run may also resume on a device that computes in another type.
            arrays[key] = (array.view(jnp.bfloat16) if array.dtype.kind == "V" else array).astype(rings[key].dtype)
        serials = np.arange(segment.start, segment.stop)
        if "masses" in arrays:  # a smaller ring may have lost the context of its first windows
            arrays["masses"][:, serials < oldest + self._sampling.context] = 0
        if not segment.revised:
            arrays["steps.timestep.step_type"][:, np.isin(serials, self._breaks)] = LAST
        return arrays

    def _serials(self, start: int) -> np.ndarray:
        return np.arange(start, start + self._span, dtype=np.int32)

    def _select(self, replay: ReplayState, revised: bool) -> dict[str, Any]:
        return {name: ring for name, ring in _rings(replay).items() if name in self._names[revised]}


def require_files(directory: Path, index: dict[str, Any]) -> None:
    for path in (directory / Path(segment["file"]).name for segment in index["files"]):
        if not zipfile.is_zipfile(path):
            raise UsageError(f"this run cannot resume without its replay: {path} is missing or cut short.")


def _rings(replay: ReplayState) -> dict[str, Any]:
    return by_name(replay._replace(taken=None, oldest=None, ticks=None))
