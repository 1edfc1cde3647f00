"""The cells that a sweep asks for, all checked before any of them starts."""

import dataclasses
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError, unknown
from .. import presets
from ..benchmarks import Benchmark, Protocol, find_benchmark, protocol_of_preset
from ..config.overrides import flatten
from ..config.run_config import EXTENSIBLE, RunConfig, check_seed, new_config, resumed_config, stored_config
from ..storage.folder import RunFolder
from .cells import Cell

CUSTOM = "custom"
MAX_CELLS = 10_000


@dataclasses.dataclass(frozen=True)
class Grid:
    directory: Path
    cells: list[Cell]
    remarks: list[str]  # the protocol, and any departures from it


def make_grid(
    name: str,
    agent: str,
    seeds: Sequence[int],
    tasks: Sequence[str],
    out: Path,
    preset: str | None,
    steps: int | None,
    overrides: Mapping[str, Any],
    vary: Mapping[str, Sequence[Any]],
) -> Grid:
    """Settings are the preset's, then the protocol's, then `overrides`, then each combination from `vary`."""
    benchmark, protocol = (None, None) if name == CUSTOM else find_benchmark(name)
    if benchmark:
        preset, protocol = _pair(benchmark, protocol, agent, preset)
    envs = _environments(benchmark, protocol, tasks)
    count = len(envs) * len(seeds) * math.prod(map(len, vary.values()))
    if not 1 <= count <= MAX_CELLS:
        raise UsageError(f"a sweep has from 1 to {MAX_CELLS:,} cells, and this one would have {count:,}.")
    for seed in seeds:
        check_seed(seed)

    overrides, vary = ({key.replace("-", "_"): value for key, value in each.items()} for each in (overrides, vary))
    cells, departures, out = {}, {}, RunFolder(out).path
    for values, (task, env) in itertools.product(itertools.product(*vary.values()), envs.items()):
        changes = {**(protocol.overrides() if protocol else {}), **overrides, **dict(zip(vary, values, strict=True))}
        config = new_config(agent, env, preset, steps, 0, changes)
        settings = flatten(config.settings)
        if protocol:
            if steps is None:
                config = dataclasses.replace(config, steps=protocol.agent_steps(task, settings))
            departures |= dict.fromkeys(protocol.departures(task, config.steps, settings))
        method = _folder_name(",".join([agent, *(f"{key}={settings[key]}" for key in vary)]))
        typed = {key: settings[key] for key in (*changes, *EXTENSIBLE)}
        for seed in seeds:
            label = f"{method}/{_folder_name(task)}/seed{seed}"
            cell = Cell(label, out / label, agent, env, config.preset, config.steps, seed, typed)
            if cells.setdefault(label, cell) != cell:
                raise UsageError(f"{cells[label].env} and {env} would share the folder {label}. Sweep them apart.")
            _require_fits(cell, dataclasses.replace(config, seed=seed))
    remarks = [f"protocol: {protocol.name} ({protocol.summary})"] if protocol else []
    remarks += [f"These runs depart from it: {'; '.join(departures)}."] * bool(departures)
    return Grid(out, list(cells.values()), remarks)


def _pair(
    benchmark: Benchmark, protocol: Protocol | None, agent: str, preset: str | None
) -> tuple[str | None, Protocol]:
    """Fills in whichever of the preset and the protocol is not named. With no preset, each task takes its default."""
    offered = presets.PRESETS.get(agent, ()) if benchmark.prefix else ()
    followed = {each.name: protocol_of_preset(each, benchmark) for each in offered}
    fitting = [name for name, theirs in followed.items() if theirs]
    preset = preset or min(fitting, key=lambda name: followed[name] is not protocol, default=None)
    return preset, protocol or followed.get(preset or "") or benchmark.protocols[0]


def _environments(benchmark: Benchmark | None, protocol: Protocol | None, tasks: Sequence[str]) -> dict[str, str]:
    """The environment's name for each task."""
    if benchmark is None or protocol is None:
        if not tasks:
            raise UsageError(f"the benchmark {CUSTOM} needs environments. Name them with --tasks.")
        return {task: task for task in tasks}
    chosen = {}
    for spelling in tasks or protocol.budgets:
        if (task := benchmark.task_called(spelling)) is None or task not in protocol.budgets:
            raise unknown(f"{protocol.name} task", spelling, protocol.budgets)
        chosen[task] = benchmark.prefix + task
    return chosen


def _folder_name(name: str) -> str:
    return re.sub(r"[^\w.,=+-]+", "_", name)


def _require_fits(cell: Cell, wanted: RunConfig) -> None:
    """Refuses a folder that holds some other run, which would otherwise pass for this cell."""
    folder = RunFolder(cell.directory)
    if not cell.has_started:
        return folder.require_new()
    stored, asked = folder.read_config(), wanted.to_json()
    try:
        for key in "agent", "env", "seed", "steps":
            if stored[key] > asked[key] if key == "steps" else stored[key] != asked[key]:
                raise UsageError(f"{key} is {stored[key]} there, not {asked[key]}.")
        there = stored_config(stored)
        resumed_config(there, None, asked["settings"])
        is_extended = there.steps < wanted.steps and not cell.summary()
        for name in () if is_extended else EXTENSIBLE:
            if (value := flatten(there.settings)[name]) != asked["settings"][name]:
                raise UsageError(f"{name} is {value} there, not {asked['settings'][name]}.")
    except UsageError as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{cell.directory} holds a different run: {cause}\nChoose another --out.") from None
