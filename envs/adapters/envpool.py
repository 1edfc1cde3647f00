"""Any single-player envpool task as a `Pool`."""

import importlib
import warnings
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

import jax
import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError, unknown
from ..protocols import FIRST, LAST, MID, ObservationSpec
from . import spaces
from .workers import usable_cores


def import_envpool() -> ModuleType:
    try:
        return importlib.import_module("envpool")
    except ImportError as error:
        if "libEGL" not in str(error) and "libOpenGL" not in str(error):
            raise
        raise UsageError(
            f"envpool needs a system library that is missing ({error}).\n"
            "Install it with: sudo apt-get install libegl1 libopengl0"
        ) from error


def tasks_of(module: str) -> list[str]:
    """The ids of the envpool tasks that `module` implements, such as `envpool.atari`."""
    import_envpool()
    registry = importlib.import_module("envpool.registration").registry
    return [task for task, (source, *_) in registry.specs.items() if source == module]


def match_name(family: str, name: str, choices: Iterable[str]) -> str:
    """The choice that `name` spells, ignoring letter case and punctuation."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text)).lower()

    by_letters = {letters(choice): choice for choice in choices}
    if letters(name) not in by_letters:
        known = (f"{family}/{choice}" for choice in by_letters.values())
        raise unknown("environment", f"{family}/{name}", known)
    return by_letters[letters(name)]


class EnvPool:
    """Built on envpool's Gymnasium flavour, because its dm flavour reports time limits as terminations."""

    def __init__(self, task: str, seeds: np.ndarray, action_repeat: int = 1, **options: Any) -> None:
        envpool = import_envpool()
        if task not in envpool.list_all_envs():
            known = (f"envpool/{choice}" for choice in envpool.list_all_envs())
            raise unknown("environment", f"envpool/{task}", known)
        options.setdefault("num_threads", min(len(seeds), usable_cores()))  # it would count the whole machine's
        try:
            # A list of seeds: from one seed, envpool gives neighbouring runs the same streams.
            self._pool = envpool.make_gymnasium(task, num_envs=len(seeds), seed=seeds.tolist(), **options)
        except ImportError as error:  # envpool's own message has the install command
            raise UsageError(str(error)) from error
        if self._pool.config["max_num_players"] > 1:
            raise UsageError(f"envpool/{task} has several players. For board games use pgx/<game>.")
        with warnings.catch_warnings(action="ignore"):  # Gymnasium warns of envpool's float64 bounds
            self._action_space = self._pool.action_space
            self._observation_spec = spaces.observation_spec(self._pool.observation_space)
        self._action_spec = spaces.action_spec(self._action_space)
        self._repeats = action_repeat
        self._size = len(seeds)
        self.action_repeat = action_repeat

    def observation_spec(self) -> ObservationSpec:
        def spec_of(spec: specs.Array) -> specs.Array:
            if spaces.is_channels_first(spec.shape, spec.dtype):
                return specs.Array((*spec.shape[1:], spec.shape[0]), spec.dtype)
            return spec

        return jax.tree.map(spec_of, self._select(self._observation_spec))

    def action_spec(self) -> specs.Array:
        return self._action_spec

    def reset(self) -> TimeStep:
        observation, self._info = self._pool.reset()
        zeros = np.zeros(self._size, np.float32)
        self._latest = TimeStep(np.full(self._size, FIRST), zeros, zeros + 1, self._convert(observation))
        return self._latest

    def step(self, actions: np.ndarray) -> TimeStep:
        actions, first = self._checked(np.asarray(actions)), self._latest.step_type == LAST
        observation, reward, terminated, truncated, self._info = self._pool.step(actions)
        observation = self._convert(observation)
        reward = np.where(first, 0, reward)  # after a reset, DMC tasks leave garbage here
        for _ in range(self._repeats - 1):
            going = np.flatnonzero(~(first | terminated | truncated))
            if len(going):
                latest, more, terminated[going], truncated[going], _ = self._pool.step(actions[going], going)
                reward[going] += more
                rows = jax.tree.leaves(self._convert(latest))
                for whole, part in zip(jax.tree.leaves(observation), rows, strict=True):
                    whole[going] = part
        step_type = np.where(first, FIRST, np.where(terminated | truncated, LAST, MID))
        discount = np.where(terminated & ~first, 0, 1).astype(np.float32)
        self._latest = TimeStep(step_type, reward.astype(np.float32), discount, observation)
        return self._latest

    def close(self) -> None:
        self._pool.close()

    def _select(self, observation: Any) -> Any:
        """The part of an observation, or of its spec, that the agent sees."""
        return observation

    def _convert(self, observation: Any) -> Any:
        def convert(array: np.ndarray) -> np.ndarray:
            if spaces.is_channels_first(array.shape[1:], array.dtype):
                array = np.moveaxis(array, 1, -1)
            return array.astype(spaces.narrow(array.dtype), copy=False)

        flat = spaces.flatten(observation) if isinstance(observation, Mapping) else observation
        return jax.tree.map(convert, self._select(flat))

    def _checked(self, actions: np.ndarray) -> np.ndarray:
        """envpool does not check actions: one out of range reads past its table."""
        space = self._action_space
        if not isinstance(self._action_spec, specs.DiscreteArray):
            return np.clip(actions, space.low, space.high)
        if actions.min() < 0 or actions.max() >= space.n:
            raise ValueError(f"actions must be from 0 to {space.n - 1}, not {actions}")
        return actions + space.start
