"""Environments by name. Names are checked, and settings built, before anything heavy is imported."""

import dataclasses
import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .adapters.settings import (
    AtariSettings,
    CatchSettings,
    ChangingMazeSettings,
    DmcPixelSettings,
    DmcSettings,
    EnvSettings,
    HanoiSettings,
    MazeSettings,
    NineRoomsSettings,
    RandomMdpSettings,
)
from .errors import unknown

if TYPE_CHECKING:
    from .protocols import Env, PoolFactory


def _load(module: str) -> ModuleType:
    return importlib.import_module(module, __package__)


@dataclasses.dataclass(frozen=True)
class Family:
    """Environments that share a prefix and settings. `make` takes the rest of the name and the settings."""

    example: str
    summary: str
    make: Callable[[str, Any], "Env | PoolFactory"]
    settings: EnvSettings = dataclasses.field(default_factory=EnvSettings)


def _pool(module: str, name: str) -> Callable[[str, Any], "PoolFactory"]:
    return lambda task, settings: functools.partial(getattr(_load(module), name), task, settings=settings)


def _task(name: str, summary: str, module: str, function: str, settings: EnvSettings) -> dict[str, Family]:
    """A built-in task whose settings are its function's arguments."""

    def make(_: str, given: EnvSettings) -> "Env":
        return getattr(_load(f".tasks.{module}"), function)(**dataclasses.asdict(given))

    return {name: Family(name, summary, make, settings)}


def _plain(name: str, summary: str, kind: str) -> dict[str, Family]:
    """A built-in task with no settings, in the module of its own name."""
    return _task(name, f"{summary}, on the device", name, kind, EnvSettings())


TABULAR = {
    **_task("maze", "Sutton and Barto's Dyna maze, as a table", "rooms", "dyna_maze", MazeSettings()),
    **_task("four_rooms", "Four rooms with slippery moves, as a table", "rooms", "four_rooms", MazeSettings(1 / 3)),
    **_task("nine_rooms", "Nested rooms, as a table", "rooms", "nine_rooms", NineRoomsSettings()),
    **_task("hanoi", "The Towers of Hanoi, as a table", "hanoi", "hanoi", HanoiSettings()),
    **_task("random_mdp", "A random MDP, as a table", "random_mdp", "random_mdp", RandomMdpSettings()),
}
"""The tasks that have an `mdp` to solve."""

FAMILIES = {
    **_plain("cartpole", "CartPole-v1", "CartPole"),
    **_plain("pendulum", "Pendulum-v1", "Pendulum"),
    "catch": Family(
        "catch",
        "Catch a falling ball, on the device",
        lambda _, settings: _load(".tasks.catch").Catch(image_size=settings.size),
        CatchSettings(),
    ),
    **_plain("mountain_car", "MountainCar", "MountainCar"),
    **_plain("gamble", "A small game of chance", "Gamble"),
    **TABULAR,
    **_task(
        "blocking_maze",
        "A maze whose short way closes",
        "rooms",
        "blocking_maze",
        ChangingMazeSettings(change_at=1000, time_limit=3000),
    ),
    **_task(
        "shortcut_maze",
        "A maze where a shorter way opens",
        "rooms",
        "shortcut_maze",
        ChangingMazeSettings(change_at=3000, time_limit=6000),
    ),
    **_plain("inventory", "Eight commodities with seasonal demand", "Inventory"),
    "atari/": Family("atari/pong", "104 Atari games", _pool(".adapters.atari", "Atari"), AtariSettings()),
    "dmc/": Family("dmc/walker_walk", "DeepMind Control from state", _pool(".adapters.dmc", "Dmc"), DmcSettings()),
    "dmc_pixels/": Family(
        "dmc_pixels/walker_walk",
        "DeepMind Control from pixels",
        _pool(".adapters.dmc_pixels", "DmcPixels"),
        DmcPixelSettings(),
    ),
    "pgx/": Family(
        "pgx/connect_four",
        "Board games, 2048 and MinAtar, on the device",
        lambda game, _: _load(".adapters.pgx").Pgx(game),
    ),
    "envpool/": Family(
        "envpool/LunarLander-v2",
        "Any single-player envpool task",
        lambda task, _: functools.partial(_load(".adapters.envpool").EnvPool, task),
    ),
    "gym/": Family(
        "gym/Acrobot-v1",
        "Any registered Gymnasium environment, in worker processes",
        lambda task, _: _load(".adapters.gymnasium").from_gymnasium(task),
    ),
    "gymnax/": Family(
        "gymnax/Acrobot-v1",
        "Any gymnax environment, on the device",
        lambda task, _: _load(".adapters.gymnax").from_gymnax(task),
    ),
}


def split_name(name: str) -> tuple[str, str]:
    """The key of `name`'s family in `FAMILIES`, and the task within it."""
    prefix, slash, task = name.partition("/")
    if prefix + slash not in FAMILIES:
        examples = [family.example for family in FAMILIES.values()]
        same_task = [key + task for key in FAMILIES if key.endswith("/") and task]
        raise unknown("environment", name, examples + same_task)
    return prefix + slash, task


def make(name: str, settings: EnvSettings | None = None) -> "Env | PoolFactory":
    """The environment called `name`: an `Env`, or a function from seeds to a `Pool`."""
    key, task = split_name(name)
    return FAMILIES[key].make(task, FAMILIES[key].settings if settings is None else settings)
