"""Training from Python. Mistakes raise `UsageError` before JAX is imported where they can."""

import dataclasses
import os
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..envs.errors import UsageError
from .config.run_config import RunConfig, new_config, resumed_config, stored_config
from .garbage import collecting_rarely
from .storage.folder import RunFolder

if TYPE_CHECKING:
    from .recorder import Summary

Directory = str | os.PathLike[str]
MAX_SEEDS = 256  # each keeps its logs open


def train(
    agent: Any,
    env: Any,
    *,
    preset: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    out: Directory | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    profile: bool = False,
) -> "Summary":
    """Trains an agent, evaluates it, and returns the run's summary.

    Args:
        agent: a name, `"module:function"`, a recipe (a function from `Specs` to an `Agent`) or an `Agent`.
        env: a name, `"module:function"`, an `Env`, or a function from seeds to a `Pool`.
        preset: a named group of settings. By default, the one made for this agent and environment.
        steps: agent steps over all environments. The run ends with the chunk that reaches them.
        seed: decides everything random.
        out: a folder that holds no run. By default, a new one under `runs/`.
        overrides: settings by dotted name, such as `{"agent.simulations": 50, "loop.envs": 64}`.
        quiet: show no progress.
        profile: write a JAX trace of a few seconds to the folder.

    Raises:
        UsageError: for a mistake in the arguments. Nothing has been written.
        FloatingPointError: when learning diverges. The last good checkpoint stays.
        KeyboardInterrupt, SystemExit: after Ctrl-C or SIGTERM, once a checkpoint is saved.
    """
    config = new_config(agent, env, preset, steps, seed, overrides or {})
    return _start(
        [(config, RunFolder(_new_folder_name(config, f"seed{config.seed}") if out is None else out))], quiet, profile
    )[0]


def train_seeds(
    agent: Any,
    env: Any,
    seeds: Sequence[int],
    *,
    preset: str | None = None,
    steps: int | None = None,
    out: Directory | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
    profile: bool = False,
) -> list["Summary"]:
    """As `train`, for several seeds in one compiled program. Each is an ordinary run, in `out/seed<S>`."""
    check_seeds(seeds)
    config = new_config(agent, env, preset, steps, 0, overrides or {})
    parent = RunFolder(_new_folder_name(config, "seeds") if out is None else out)
    parent.require_new()
    runs = [
        (dataclasses.replace(config, seed=seed), RunFolder(parent.path / f"seed{seed}")) for seed in map(int, seeds)
    ]
    return _start(runs, quiet, profile)


def resume(
    directory: Directory,
    *,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    agent: Any = None,
    env: Any = None,
    quiet: bool = False,
    profile: bool = False,
) -> Any:
    """Continues a run from its latest checkpoint, to its budget or to a larger `steps`, and returns its summary.

    Given the folder of `train_seeds`, it continues them all and returns a list. Pass `agent` or `env` again if the
    run was given an object that has no importable name.
    """
    folders = (given := RunFolder(directory)).seeds()
    configs = [resumed_config(stored_config(f.read_config(), agent, env), steps, overrides or {}) for f in folders]
    with collecting_rarely():
        from . import launcher
    summaries = launcher.resume(list(zip(configs, folders, strict=True)), quiet, profile)
    return summaries[0] if folders == [given] else summaries


def check_seeds(seeds: Sequence[int]) -> None:
    if not 1 <= len(set(seeds)) == len(seeds) <= MAX_SEEDS:
        raise UsageError(f"seeds must be from 1 to {MAX_SEEDS} different numbers.")


def _start(runs: list[tuple[RunConfig, RunFolder]], quiet: bool, profile: bool) -> list["Summary"]:
    for _, folder in runs:
        folder.require_new()
    with collecting_rarely():
        from . import launcher
    return launcher.start(runs, quiet, profile)


def _new_folder_name(config: RunConfig, seeds: str) -> Path:
    name = f"{config.agent.name}-{config.env.name}-{seeds}-{time.strftime('%Y%m%d-%H%M%S')}"
    return Path("runs", re.sub(r"[^\w.-]+", "_", name))
