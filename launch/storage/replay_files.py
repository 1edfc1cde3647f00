"""Replay on disk: `.npz` files of `[streams, ticks, ...]` arrays, placed by serial number and not by slot.

A step is written once. Only what learning revises, the priorities and any extras that it writes back, is
written at every checkpoint. The checkpoint lists the files, so those of an unfinished save are ignored.
Each host writes its own streams, and reads those that it has now.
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
from ..loop import hosts
from ..loop.clock import Clock
from ..loop.mesh import SHARED, SPLIT
from ..loop.plan import Plan, size_in_bytes
from ..loop.programs import Program
from .folder import durable
from .leaves import by_name, fill

BYTES_PER_FILE = 2**26


class Segment(NamedTuple):
    file: str
    revised: bool
    start: int  # serial numbers
    stop: int
    hosts: int = 1  # each has a file, with an equal share of the streams

    def path(self, directory: Path, host: int) -> Path:
        return directory / (Path(self.file).stem + f".{host}" * (self.hosts > 1) + ".npz")


class ReplayPrograms:
    """Moves `span` ticks of one seed's rings to or from the host. `revised` tells the two kinds of ring apart."""

    def __init__(self, plan: Plan, clock: Clock) -> None:
        self.mesh, self.slots, self.streams = plan.stages.replay_mesh, plan.stages.replay.slots, plan.config.loop.envs
        self.context, shapes = plan.stages.replay.sampling.context, plan.replay_state
        self.span = int(np.clip(BYTES_PER_FILE * self.slots // size_in_bytes(shapes), 1, self.slots))
        names = set(_rings(shapes))
        prefixes = ("masses", "steps.extras") if plan.info.extras is not None else ("masses",)
        revised = {name for name in names if name.startswith(prefixes)}
        self._names = {True: revised, False: names - revised}

        def read(rings: Any, slots: jax.Array) -> Any:
            return jax.tree.map(lambda ring: ring[:, slots], rings)

        def write(rings: Any, slots: jax.Array, values: Any) -> Any:
            return jax.tree.map(lambda ring, x: ring.at[:, slots].set(x, mode="drop"), rings, values)

        self.read = {kind: Program(read, clock, self.mesh, (SPLIT, SHARED), SPLIT) for kind in self._names}
        self.write = {
            kind: Program(write, clock, self.mesh, (SPLIT, SHARED, SPLIT), SPLIT, donate=(0,)) for kind in self._names
        }

    def serials(self, start: int) -> np.ndarray:
        return np.arange(start, start + self.span, dtype=np.int32)

    def select(self, replay: ReplayState, revised: bool) -> dict[str, Any]:
        return {name: ring for name, ring in _rings(replay).items() if name in self._names[revised]}


class ReplayFiles:
    def __init__(self, directory: Path, programs: ReplayPrograms) -> None:
        self._directory, self._programs = directory, programs
        self._segments: list[Segment] = []
        self._breaks: list[int] = []

    def save(self, replay: ReplayState, number: int) -> dict[str, Any]:
        """Writes what checkpoint `number` needs and the disk lacks. Returns the index for it to keep."""
        self._directory.mkdir(parents=True, exist_ok=True)
        oldest, ticks, programs = int(replay.oldest), int(replay.ticks), self._programs
        segments = [segment for segment in self._segments if not segment.revised and segment.stop > oldest]
        unsaved = max([oldest] + [segment.stop for segment in segments])
        for revised, first in (False, unsaved), (True, oldest):
            rings = programs.select(replay, revised)
            for start in range(first, ticks if rings else first, programs.span):
                stop = min(start + programs.span, ticks)
                name = f"{'revised' if revised else 'steps'}-{start}-{stop}-{number}.npz"
                segments.append(Segment(name, revised, start, stop, jax.process_count()))
                arrays = hosts.local(programs.read[revised](rings, programs.serials(start) % programs.slots))
                with durable(segments[-1].path(self._directory, jax.process_index())) as file:
                    np.savez(file, allow_pickle=False, **{key: x[:, : stop - start] for key, x in arrays.items()})
        self._segments = segments
        self._breaks = [serial for serial in self._breaks if serial >= oldest]
        files = [segment._asdict() for segment in segments]
        taken = None if replay.taken is None else hosts.joined(hosts.local(replay.taken), 0).tolist()
        return {"oldest": oldest, "ticks": ticks, "taken": taken, "files": files, "breaks": self._breaks}

    def remove_unlisted(self) -> None:
        """Call once the checkpoint that holds the latest index is whole."""
        listed = set(_paths(self._directory, self._segments))
        for path in self._directory.glob("*.npz*"):
            if path not in listed:
                path.unlink()

    def load(self, empty: ReplayState, index: dict[str, Any], episodes_go_on: bool) -> ReplayState:
        """Fills a replay of any capacity. Unless `episodes_go_on`, each stream's newest step ends its episode."""
        ticks, programs, slots = index["ticks"], self._programs, self._programs.slots
        oldest, ours = max(index["oldest"], ticks - slots), hosts.own_part(programs.streams)
        self._segments = [Segment(**segment) for segment in index["files"]]
        self._breaks = index["breaks"] + ([] if episodes_go_on else [ticks - 1])
        parts = {revised: programs.select(empty, revised) for revised in (False, True)}
        for segment in (segment for segment in self._segments if segment.stop > oldest):
            rings, stored = (
                parts[segment.revised],
                read_segment(self._directory, segment, self._breaks, ours, programs.streams),
            )
            # A run may resume on a device that computes in another type.
            arrays = {key: stored[key].astype(ring.dtype) for key, ring in rings.items()}
            if "masses" in arrays:  # a smaller ring may have lost the context of its first windows
                arrays["masses"][:, np.arange(segment.start, segment.stop) < oldest + programs.context] = 0
            for start in range(segment.start, segment.stop, programs.span):
                serials = programs.serials(start)
                places = np.where((serials >= oldest) & (serials < segment.stop), serials % slots, slots)
                values = {key: x.take(serials - segment.start, axis=1, mode="clip") for key, x in arrays.items()}
                rings = programs.write[segment.revised](rings, places, hosts.spread(values, programs.mesh, SPLIT))
            parts[segment.revised] = rings
        counters = hosts.spread({"oldest": np.int32(oldest), "ticks": np.int32(ticks)}, programs.mesh, SHARED)
        if index["taken"] is not None:
            counters["taken"] = hosts.spread(np.array(index["taken"], np.int32)[ours], programs.mesh, SPLIT)
        return fill(empty, parts[False] | parts[True] | counters)


def read_segment(
    directory: Path, segment: Segment, breaks: list[int], rows: slice | None = None, streams: int = 0
) -> dict[str, np.ndarray]:
    """A segment's arrays, with LAST at each break: of all streams, or of these `rows` of so many."""
    share = streams // segment.hosts
    first, stop = (0, segment.hosts) if rows is None else (rows.start // share, -(-rows.stop // share))
    pieces = []
    for host in range(first, stop):
        with np.load(segment.path(directory, host), allow_pickle=False) as file:
            pieces.append(dict(file))
    wanted = slice(None) if rows is None else slice(rows.start - first * share, rows.stop - first * share)
    arrays = {key: np.concatenate([piece[key] for piece in pieces])[wanted] for key in pieces[0]}
    if not segment.revised:
        arrays["steps.timestep.step_type"][:, np.isin(np.arange(segment.start, segment.stop), breaks)] = LAST
    return {key: x.view(jnp.bfloat16) if x.dtype.kind == "V" else x for key, x in arrays.items()}  # npz lacks that type


def require_files(directory: Path, index: dict[str, Any]) -> None:
    for path in _paths(directory, [Segment(**segment) for segment in index["files"]]):
        if not zipfile.is_zipfile(path):
            raise UsageError(f"this run cannot resume without its replay: {path} is missing or cut short.")


def _paths(directory: Path, segments: list[Segment]) -> list[Path]:
    return [segment.path(directory, host) for segment in segments for host in range(segment.hosts)]


def _rings(replay: ReplayState) -> dict[str, Any]:
    return by_name(replay._replace(taken=None, oldest=None, ticks=None))
