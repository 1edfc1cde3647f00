"""The command that runs a whole benchmark."""

import shlex
from collections.abc import Mapping

from ...envs.errors import UsageError
from ..config.overrides import convert

SLURM = "slurm."


def sweep(
    overrides: Mapping[str, str],
    benchmark: str,
    agent: str,
    /,
    seeds: tuple[str, ...] = ("0", "1", "2"),
    tasks: tuple[str, ...] = (),
    out: str | None = None,
    preset: str | None = None,
    steps: str | None = None,
    vary: tuple[str, ...] = (),
    jobs: str | None = None,
    retries: str = "2",
    slurm: bool = False,
    dry_run: bool = False,
) -> None:
    """Train an agent on a benchmark's tasks and seeds. Run again, it does only what is missing.

    Change a setting for every run with --agent.FIELD VALUE, or env, loop or replay.

    Args:
        benchmark: classic, atari100k, atari57, dmc_proprio or dmc_vision, perhaps with /VARIANT; or custom.
        agent: a name from `planax list`, or module:function.
        seeds: each is a run of every task and setting.
        tasks: some of the benchmark's, or for custom any environments. Default: all.
        out: the folder, which several agents may share. Default: runs/BENCHMARK.
        preset: Default: the agent's own for this benchmark.
        steps: agent steps of each run. Default: the protocol's.
        vary: values to try in every combination, such as agent.simulations=8,32.
        jobs: runs at a time. Default: one for each GPU or each two cores, and on Slurm no limit.
        retries: how often a failed run is tried again.
        slurm: submit each run as a job. Give sbatch an option with --slurm.OPTION VALUE.
        dry_run: list the runs, and start none.
    """
    from ..sweeps import api

    sbatch = {name.removeprefix(SLURM): value for name, value in overrides.items() if name.startswith(SLURM)}
    result = api.sweep(
        benchmark,
        agent,
        seeds=convert("seeds", " ".join(seeds), tuple[int, ...]),
        tasks=[task.strip() for listed in tasks for task in listed.split(",") if task.strip()],
        out=out,
        preset=preset,
        steps=convert("steps", steps, int | None),
        overrides={name: value for name, value in overrides.items() if not name.startswith(SLURM)},
        vary=_alternatives(vary),
        jobs=convert("jobs", jobs, int | None),
        retries=convert("retries", retries, int),
        slurm=sbatch if slurm or sbatch else None,
        dry_run=dry_run,
    )
    if result.failed:
        raise SystemExit(f"planax: {len(result.finished)} finished and {len(result.failed)} failed.")
    if not dry_run:
        print(f"All {len(result.finished)} finished. Next: planax report {shlex.quote(str(result.directory))}")


def _alternatives(vary: tuple[str, ...]) -> dict[str, list[str]]:
    alternatives: dict[str, list[str]] = {}
    for item in vary:
        name, _, values = item.partition("=")
        if not values:
            raise UsageError(f"--vary takes SETTING=VALUE,VALUE, such as agent.simulations=8,32, not {item!r}.")
        alternatives.setdefault(name, []).extend(values.split(","))
    return alternatives
