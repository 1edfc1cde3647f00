"""Running a sweep from Python."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError
from ..config.sources import find_agent
from .grid import make_grid
from .progress import Progress
from .scheduler import Runner, run_cells


@dataclasses.dataclass(frozen=True)
class Sweep:
    """The run folders of a sweep's cells, by what became of them."""

    directory: Path
    finished: list[Path]
    failed: dict[Path, str]  # with the cause


def sweep(
    benchmark: str,
    agent: Any,
    *,
    seeds: Sequence[int] = (0, 1, 2),
    tasks: Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    retries: int = 2,
    slurm: Any = None,
    dry_run: bool = False,
    quiet: bool = False,
) -> Sweep:
    """Trains an agent on tasks × seeds × settings. Called again, it does only what is missing.

    Args:
        benchmark: a name such as `atari100k` or `atari100k/training`, or `custom` to name any environments in `tasks`.
        agent: a name, `"module:function"`, or a recipe that another process can import.
        seeds: each is a run of every task and setting.
        tasks: some of the benchmark's. By default, all.
        out: the folder, which several agents may share. By default, `runs/BENCHMARK`.
        preset: by default, the agent's own for this benchmark.
        steps: agent steps of each run. By default, the protocol's.
        overrides: settings by dotted name, for every run.
        vary: values to try for settings, in every combination, such as `{"agent.simulations": [8, 32]}`.
        jobs: runs at a time. By default one for each GPU or each two cores, and on Slurm no limit.
        retries: how often a failed run is tried again. Pre-emptions do not count.
        slurm: options of sbatch, such as `{"partition": "gpu"}`, or a submitit executor. By default, this machine.
        dry_run: list the cells, and start none.
        quiet: show no progress.

    Raises:
        UsageError: for a mistake in the arguments, or a folder that holds a different run. Nothing has been started.
        KeyboardInterrupt, SystemExit: after Ctrl-C or SIGTERM. Runs on this machine have saved.
    """
    if retries < 0 or (jobs is not None and not 1 <= jobs <= 10_000):
        raise UsageError(f"retries must be at least 0 and jobs from 1 to 10,000, not {retries} and {jobs}.")
    if (agent := find_agent(agent).name).startswith("<"):
        raise UsageError(f"each cell is a process of its own, which cannot import {agent}. Put it in a module.")
    out = Path("runs", benchmark.lower().replace("/", "-")) if out is None else Path(out)
    grid = make_grid(benchmark, agent, seeds, tasks, out, preset, steps, overrides or {}, vary or {})
    missing = {cell: None for cell in grid.cells if not cell.summary()}
    runner = _runner(grid.directory, slurm, jobs) if missing and not dry_run else None

    failed = {}
    with Progress(len(grid.cells), len(grid.cells) - len(missing), quiet) as progress:
        for line in *grid.remarks, f"folder: {grid.directory}":
            progress.say(line)
        progress.say(f"cells: {len(missing)} of {len(grid.cells)} to run{f', {runner.description}' if runner else ''}")
        for cell in missing if dry_run else ():
            progress.say(
                f"{'resume' if cell.has_started else 'train'} {cell.name}: preset {cell.preset}, {cell.steps:,} steps"
            )
        if runner:
            from ..runtime import StopRequest

            with StopRequest().listening() as stop:
                failed = run_cells(list(missing), runner, retries, progress, lambda: stop.received is not None)
                stop.obey()
    finished = [cell.directory for cell in grid.cells if cell.summary()]
    return Sweep(grid.directory, finished, {cell.directory: cause for cell, cause in failed.items()})


def _runner(directory: Path, slurm: Any, jobs: int | None) -> Runner:
    if slurm is None:
        from .local import LocalRunner, device_slots, local_devices

        return LocalRunner(device_slots(*local_devices(), jobs))
    from .slurm import ClusterRunner, make_executor

    return ClusterRunner(make_executor(directory / "slurm", slurm, jobs) if isinstance(slurm, Mapping) else slurm)
