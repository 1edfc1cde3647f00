"""dm_env environments as a `Pool`, stepped in worker processes."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from dm_env import specs

from ..errors import UsageError
from ..protocols import PoolFactory, Specs
from .layout import Layout
from .workers import pool_factory


def from_dm_env(create: Callable[..., Any]) -> PoolFactory:
    """A dm_env environment to pass to `train`.

    An action mask is read from the observation's `legal_actions` or `action_mask`. An episode has terminated if its
    last discount is 0. Other discounts are ignored, because gamma belongs to the agent.

    Args:
        create: a class or a function that creates the environment. If it has an argument `seed`, it is given one.
    """
    if not callable(create):
        raise UsageError(f"from_dm_env needs a class or a function that creates the environment, not {create!r}.")
    return pool_factory(functools.partial(DmEnvSimulator, create), getattr(create, "__name__", "dm_env").strip("<>"))


class DmEnvSimulator:
    def __init__(self, create: Callable[..., Any], seed: int) -> None:
        self._env = create(seed=seed) if "seed" in inspect.signature(create).parameters else create()
        self._given = given = self._env.action_spec()
        is_bounded = isinstance(given, specs.BoundedArray)
        if is_bounded and given.dtype.kind == "f":
            action, self._first = specs.BoundedArray(given.shape, np.float32, given.minimum, given.maximum), 0
        elif is_bounded and given.shape == ():
            action, self._first = specs.DiscreteArray(int(given.maximum) - int(given.minimum) + 1), given.minimum
        else:
            raise UsageError(f"the action spec {given} is not supported: use a DiscreteArray, or bounded floats.")
        self._layout = Layout(self._env.observation_spec(), action)
        self.specs = Specs(self._layout.spec, action)

    def reset(self) -> Any:
        return self._layout(self._env.reset().observation)

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        timestep = self._env.step(np.array(action + self._first, self._given.dtype)[()])
        last = bool(timestep.last())
        return self._layout(timestep.observation, last), timestep.reward, last and timestep.discount == 0, last

    def close(self) -> None:
        self._env.close()
