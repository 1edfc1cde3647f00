"""From checked settings to work on the devices."""

import contextlib
import importlib.util
import json
from typing import Any

import jax

from ..envs.errors import UsageError
from . import offline
from .cluster import leaving_if_a_host_dies
from .config.run_config import RunConfig
from .display import Display
from .garbage import collecting_rarely
from .loop import hosts
from .loop.clock import Clock
from .loop.machine import Machine
from .loop.mesh import describe
from .loop.plan import Plan, make_plan
from .recorder import Summary
from .runtime import StopRequest, enable_compilation_cache, unusable_gpu
from .session import Session
from .storage import checkpoints
from .storage.folder import RunFolder
from .storage.replay_files import require_files
from .storage.specs import same_specs, specs_to_json
from .training import Trainer

Runs = list[tuple[RunConfig, RunFolder]]
"""Runs that differ only in their seeds, and train as one program."""


def start(runs: Runs, quiet: bool, profile: bool) -> list[Summary]:
    """Nothing is written until the run has been planned and compiled, and is known to fit."""
    with leaving_if_a_host_dies(), contextlib.ExitStack() as cleanup:
        clock, plan = _plan(runs)
        machine, display = _compile(plan, clock, runs, quiet)
        for _, folder in runs if hosts.is_first() else ():
            cleanup.enter_context(folder.locked())
            folder.require_new()  # another process may have taken it since
        return _train(machine, runs, display, profile, cleanup)


def resume(runs: Runs, quiet: bool, profile: bool) -> list[Summary]:
    """Seeds that were saved at the same moment go on together."""
    summaries: dict[RunFolder, Summary] = {}
    groups: dict[str, Runs] = {}
    with leaving_if_a_host_dies(), contextlib.ExitStack() as locks:
        for _, folder in runs if hosts.is_first() else ():
            locks.enter_context(folder.locked())
        for config, folder in runs:
            progress = _resumable_progress(config, folder)
            moment = progress.get("replay", {}).get("ticks"), progress.get("updates")
            groups.setdefault(json.dumps([moment, config.to_json() | {"seed": 0}]), []).append((config, folder))
        for group in groups.values():
            summaries |= _resume_together(group, quiet, profile)
    return [summaries[folder] for _, folder in runs]


def overview(plan: Plan) -> list[str]:
    """The device first, so that a run on the wrong one is seen at once."""
    config, steps = plan.config, plan.stages.replay.slots * plan.config.loop.envs
    place = "host" if plan.replay_on_host else "device"
    idle = 0 < config.steps <= plan.schedule.idle_chunks * config.loop.chunk * config.loop.envs
    actors = f", and {plan.acting_mesh.size} more to act" * (plan.acting_mesh != plan.stages.mesh)
    seeds = f"seed {config.seed}" if plan.seeds == 1 else f"{plan.seeds} seeds"
    return [
        f"device: {describe(plan.stages.mesh)}{actors}",
        *filter(None, [unusable_gpu()]),
        f"run: {config.agent.name} on {config.env.name}, preset {config.preset}, {seeds},"
        f" {config.steps:,} steps, {plan.parameters:,} parameters",
        f"replay: {steps:,} steps, {plan.replay_bytes / 1e6:,.1f} MB on the {place}",
        *["The budget ends within loop.warmup, so little or nothing will be learned."] * idle,
    ]


@collecting_rarely()
def _plan(runs: Runs) -> tuple[Clock, Plan]:
    (config, folder), clock = runs[0], Clock()
    described = config.to_json() | {"seed": [each.seed for each, _ in runs], "out": str(folder.path)}
    hosts.require_same(
        described.pop("settings") | described | {"devices": jax.local_device_count(), "jax": jax.__version__}
    )
    if config.loop.wandb is not None and importlib.util.find_spec("wandb") is None:
        raise UsageError("loop.wandb needs its extra: pip install 'planax[wandb]'")
    enable_compilation_cache()
    with clock.timing("compiling"):
        plan = make_plan(config, len(runs))
    offline.check(plan)
    return clock, plan


@collecting_rarely()
def _compile(plan: Plan, clock: Clock, runs: Runs, quiet: bool) -> tuple[Machine, Display]:
    display = Display(plan.config.steps, quiet or not hosts.is_first())
    for line in overview(plan):
        display.say(line)
    machine = Machine(plan, clock)
    machine.require_room()
    display.say(f"folder: {runs[0][1].path.parent if len(runs) > 1 else runs[0][1].path}")
    return machine, display


def _train(
    machine: Machine, runs: Runs, display: Display, profile: bool, cleanup: contextlib.ExitStack
) -> list[Summary]:
    _write_configs(runs, machine.plan)
    for _, folder in runs if hosts.is_first() else ():
        folder.summary.unlink(missing_ok=True)
    stop = cleanup.enter_context(StopRequest().listening())
    cleanup.enter_context(display)
    cleanup.callback(machine.collector.close)
    session = Session(machine, runs)
    offline.fill(session)
    return Trainer(session, display, stop, cleanup).run(profile)


def _write_configs(runs: Runs, plan: Plan) -> None:
    for config, folder in runs if hosts.is_first() else ():
        folder.write_config(config.to_json() | {"specs": specs_to_json(plan.specs)})


def _resumable_progress(config: RunConfig, folder: RunFolder) -> dict[str, Any]:
    """Refuses to resume with a budget that the run has passed."""
    number = checkpoints.latest(folder.checkpoints)
    progress = {} if number is None else checkpoints.load_progress(folder.checkpoints, number)
    if config.steps < min(done := progress.get("agent_steps", 0), folder.read_config()["steps"]):
        raise UsageError(f"steps is {config.steps:,}, and the run has already taken {done:,}. It counts them all.")
    if progress:
        require_files(folder.replay, progress["replay"])
    return progress


def _resume_together(runs: Runs, quiet: bool, profile: bool) -> dict[RunFolder, Summary]:
    finished = {folder: summary for config, folder in runs if (summary := _finished(config, folder))}
    left = [(config, folder) for config, folder in runs if folder not in finished]
    clock, plan = _plan(left or runs[:1])
    if not all(same_specs(folder.read_config()["specs"], plan.specs) for _, folder in runs):
        raise UsageError("the environment's observations or actions differ from those in config.json.")
    _write_configs([run for run in runs if run not in left], plan)  # a setting may have changed
    if not left:
        return finished
    machine, display = _compile(plan, clock, left, quiet)
    with contextlib.ExitStack() as cleanup:
        summaries = _train(machine, left, display, profile, cleanup)
    return finished | {folder: summary for (_, folder), summary in zip(left, summaries, strict=True)}


def _finished(config: RunConfig, folder: RunFolder) -> Summary | None:
    summary = Summary(folder.path, **json.loads(folder.summary.read_bytes())) if folder.summary.exists() else None
    stored, wanted = folder.read_config()["settings"], config.to_json()["settings"]
    ending = ["loop.final_updates", *["loop.eval_episodes", "loop.eval_limit"] * bool(config.loop.eval_episodes)]
    same_ending = all(stored.get(name, 0) == wanted[name] for name in ending)
    return summary if summary and summary.agent_steps >= config.steps and same_ending else None
