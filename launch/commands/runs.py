"""The commands that train and resume runs."""

from collections.abc import Mapping
from typing import Any

from ...envs.errors import UsageError
from .. import api
from ..cluster import join_hosts
from ..config.files import read_settings
from ..config.overrides import convert
from ..config.run_config import new_config


def train(
    overrides: Mapping[str, str],
    agent: str,
    env: str,
    /,
    preset: str | None = None,
    settings: str | None = None,
    steps: str | None = None,
    seed: str | None = None,
    seeds: tuple[str, ...] = (),
    out: str | None = None,
    data: str | None = None,
    updates: str | None = None,
    devices: str | None = None,
    coordinator: str | None = None,
    num_processes: str | None = None,
    process_id: str | None = None,
    cluster: bool = False,
    dry_run: bool = False,
    profile: bool = False,
) -> None:
    """Train an agent and evaluate it. Change a setting with --agent.FIELD VALUE, or env, loop or replay.

    Args:
        agent: a name from `planax list`, or module:function.
        env: a name from `planax list`, or module:function.
        preset: a named group of settings. Default: the one made for this agent and environment.
        settings: a TOML, JSON or YAML file of settings, which flags override.
        steps: agent steps over all environments. Default: the preset's.
        seed: decides everything random. Default: 0.
        seeds: several, trained in one compiled program. Each gets a folder inside --out.
        out: the run's folder. Default: a new one under runs/.
        data: a data set from `planax export --replay`, to learn from with no environment step.
        updates: how many to make on it.
        devices: how many of each host's to use. Default: all.
        coordinator: HOST:PORT of process 0, for a job on several hosts.
        num_processes: in that job.
        process_id: of this one, from 0.
        cluster: read those three from Slurm, MPI or the TPU.
        dry_run: print every setting, the run's sizes and its peak memory, and stop.
        profile: write a JAX trace of a few seconds to the run's folder.
    """
    if seeds and seed is not None:
        raise UsageError("give --seed or --seeds, not both.")
    # Before a user's module is imported: once it has used JAX, hosts can no longer be joined.
    _join(coordinator, num_processes, process_id, cluster, has_folder=out is not None or dry_run)
    filed = {} if settings is None else read_settings(settings)
    flags = {"replay.data": data, "loop.final_updates": updates, "loop.devices": devices}
    overrides, preset = filed.get("overrides", {}) | _with(overrides, flags), preset or filed.get("preset")
    config = new_config(agent, env, preset, steps or filed.get("steps"), seed or filed.get("seed", 0), overrides)
    several = convert("seeds", " ".join(seeds), tuple[int, ...])
    if dry_run:
        api.check_seeds(several or [config.seed])

        from ..dry_run import print_plan

        return print_plan(config, len(several) or 1)
    options: dict[str, Any] = {
        "preset": preset,
        "steps": config.steps,
        "out": out,
        "overrides": overrides,
        "profile": profile,
    }
    _report(
        api.train_seeds(agent, env, several, **options)
        if several
        else api.train(agent, env, seed=config.seed, **options)
    )


def resume(
    overrides: Mapping[str, str],
    directory: str,
    /,
    steps: str | None = None,
    updates: str | None = None,
    devices: str | None = None,
    coordinator: str | None = None,
    num_processes: str | None = None,
    process_id: str | None = None,
    cluster: bool = False,
    profile: bool = False,
) -> None:
    """Continue a run, or the runs of --seeds, from the latest checkpoint.

    Args:
        directory: the run's folder.
        steps: a new budget, counting the steps already taken.
        updates: likewise, for a run on a data set.
        devices: how many of each host's to use. Default: as before.
        coordinator: HOST:PORT of process 0, for a job on several hosts.
        num_processes: in that job. It may differ from before.
        process_id: of this one, from 0.
        cluster: read those three from Slurm, MPI or the TPU.
        profile: write a JAX trace of a few seconds to the run's folder.
    """
    overrides, budget = (
        _with(overrides, {"loop.final_updates": updates, "loop.devices": devices}),
        convert("steps", steps, int | None),
    )
    _join(coordinator, num_processes, process_id, cluster, has_folder=True)
    _report(api.resume(directory, steps=budget, overrides=overrides, profile=profile))


def _with(overrides: Mapping[str, str], flags: Mapping[str, str | None]) -> dict[str, str]:
    return {**overrides, **{name: value for name, value in flags.items() if value is not None}}


def _join(coordinator: str | None, processes: str | None, index: str | None, cluster: bool, has_folder: bool) -> None:
    if cluster or any(value is not None for value in (coordinator, processes, index)):
        if not has_folder:
            raise UsageError("several hosts need --out, a folder that they all see.")
        join_hosts(
            coordinator, convert("num-processes", processes, int | None), convert("process-id", index, int | None)
        )


def _report(summaries: Any) -> None:
    from ..loop.hosts import is_first

    for summary in (summaries if isinstance(summaries, list) else [summaries]) * is_first():
        result = "" if summary.mean_return is None else f"Mean return {summary.mean_return:.1f}. "
        print(
            f"{result}{summary.agent_steps:,} steps and {summary.updates:,} updates in {summary.seconds:.0f} s,"
            f" saved in {summary.directory}"
        )
