"""Everything that decides a run."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError
from ...envs.settings import Settings
from .. import presets
from .overrides import Groups, convert, flatten, override
from .settings import LoopSettings, ReplaySettings
from .sources import Source, find_agent, find_env

MAX_TICKS = 2**30

# These say how a run is watched and where it executes.
INCIDENTAL = (
    "loop.acting_devices",
    "loop.checkpoint_seconds",
    "loop.devices",
    "loop.eval_every",
    "loop.groups",
    "loop.log_every",
    "loop.snapshot_every",
    "loop.video_every",
    "loop.wandb",
    "replay.location",
    "replay.prefetch",
)
# These change its score, but like the budget they can change midway.
EXTENSIBLE = ("loop.eval_episodes", "loop.eval_limit", "loop.final_updates", "replay.capacity")
RESUMABLE = tuple(sorted(INCIDENTAL + EXTENSIBLE))


@dataclasses.dataclass(frozen=True)
class RunConfig:
    agent: Source
    env: Source
    preset: str
    steps: int
    seed: int
    settings: Groups

    def __post_init__(self) -> None:
        if self.replay.data is not None and (self.steps or not self.loop.final_updates):
            raise UsageError("a run on a data set takes no steps. Say how long it learns with --updates N.")
        if self.replay.data is None and not 1 <= self.steps <= MAX_TICKS * self.loop.envs:
            raise UsageError(f"steps must be from 1 to {MAX_TICKS:,} per environment, not {self.steps}.")
        if self.loop.warmup > (most := MAX_TICKS * self.loop.envs * self.loop.chunk):
            raise UsageError(f"loop.warmup must be at most {most:,}, not {self.loop.warmup:,}.")
        check_seed(self.seed)
        for name, value in flatten(self.settings).items():
            if not isinstance(value, bool | int | float | str | tuple | None):
                raise UsageError(
                    f"{name} is a {type(value).__name__}. A run folder keeps only numbers, text and tuples."
                )

    @property
    def loop(self) -> LoopSettings:
        return self.settings["loop"]

    @property
    def replay(self) -> ReplaySettings:
        return self.settings["replay"]

    def to_json(self) -> dict[str, Any]:
        return {
            "agent": self.agent.name,
            "env": self.env.name,
            "preset": self.preset,
            "steps": self.steps,
            "seed": self.seed,
            "settings": flatten(self.settings),
        }


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {seed}.")


def _defaults(agent: Source, env: Source) -> Groups:
    return {"agent": agent.settings, "env": env.settings, "loop": LoopSettings(), "replay": ReplaySettings()}


def new_config(
    agent: Any, env: Any, preset: str | None, steps: Any, seed: Any, overrides: Mapping[str, Any]
) -> RunConfig:
    """Defaults, then the preset, then `overrides`."""
    agent, env = find_agent(agent), find_env(env)
    chosen = presets.choose(agent.name, env.name, preset)
    given = override(override(_defaults(agent, env), chosen.values), overrides).items()
    settings: Groups = {name: group.resolved() if isinstance(group, Settings) else group for name, group in given}
    if settings["replay"].data is not None:
        settings, steps = override(settings, _fitting(Path(settings["replay"].data))), steps or 0
    steps = chosen.steps if steps is None else convert("steps", steps, int)
    return RunConfig(agent, env, chosen.name, steps, convert("seed", seed, int), settings)


def _fitting(data: Path) -> dict[str, Any]:
    """The settings under which replay holds all of a data set."""
    from ..storage.datasets import read_header

    header = read_header(data)
    size = {"loop.envs": header["streams"], "replay.capacity": header["streams"] * header["ticks"]}
    return size | {"replay.data": str(data.absolute())}


def stored_config(stored: Mapping[str, Any], agent: Any = None, env: Any = None) -> RunConfig:
    """The inverse of `to_json`. `agent` and `env` supply objects that have no importable name."""
    agent = find_agent(stored["agent"] if agent is None else agent)
    env = find_env(stored["env"] if env is None else env)
    settings = override(_defaults(agent, env), stored["settings"])
    return RunConfig(agent, env, stored["preset"], stored["steps"], stored["seed"], settings)


def resumed_config(config: RunConfig, steps: Any, overrides: Mapping[str, Any]) -> RunConfig:
    """`config` with a new budget and `overrides`, refusing a change to what the run learns from."""
    settings = override(config.settings, overrides)
    before = flatten(config.settings)
    for name, value in flatten(settings).items():
        if value != before[name] and name not in RESUMABLE:
            raise UsageError(
                f"{name} is {before[name]} in this run and cannot change on resuming.\n"
                f"These can: steps, {', '.join(RESUMABLE)}."
            )
    steps = config.steps if steps is None else convert("steps", steps, int)
    return dataclasses.replace(config, steps=steps, settings=settings)


def needs_simulator(stored_specs: Mapping[str, Any]) -> bool:
    """Whether the run's agent searches its environment itself, and so cannot be loaded without it."""
    return "simulator_state" in stored_specs["observation"].get("entries", ())
