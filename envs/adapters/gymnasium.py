"""Gymnasium environments as a `Pool`, stepped in worker processes."""

import copy
import functools
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from dm_env import specs

from ..errors import UsageError, unknown
from ..protocols import LEGAL_ACTIONS, PoolFactory, Specs
from . import spaces
from .layout import MASK_KEYS, Layout
from .workers import pool_factory


def from_gymnasium(env: str | gymnasium.Env | Callable[..., gymnasium.Env], **options: Any) -> PoolFactory:
    """A Gymnasium environment to pass to `train`.

    An action mask is read from the observation's `action_mask` or `legal_actions`, from `info["action_mask"]`, or
    from a method `action_masks()`.

    Args:
        env: a registered id, a class or a function that creates the environment, or an environment to copy.
        options: for `gymnasium.make`, the class or the function. A copy takes none.
    """
    if isinstance(env, str):
        name, create = env, functools.partial(gymnasium.make, _registered(env))
    elif isinstance(env, gymnasium.Env):
        if options:
            raise UsageError(
                f"from_gymnasium cannot set {', '.join(options)} in an environment that is already made.\n"
                "Give its id or its class instead."
            )
        name, create = type(env.unwrapped).__name__, functools.partial(copy.deepcopy, env)
    elif callable(env):
        name, create = getattr(env, "__name__", "gymnasium").strip("<>"), env
    else:
        raise UsageError(f"from_gymnasium needs an id, an environment or a function that creates one, not {env!r}.")
    return pool_factory(functools.partial(GymnasiumSimulator, functools.partial(create, **options)), name)


def _registered(name: str) -> Any:
    """Looked up here, because a worker has not run the script that may have registered it."""
    module, _, name = name.rpartition(":")
    if module:
        importlib.import_module(module)
    if name not in gymnasium.registry:
        raise unknown("environment", f"gym/{name}", (f"gym/{known}" for known in gymnasium.registry))
    return gymnasium.registry[name]


class GymnasiumSimulator:
    def __init__(self, create: Callable[[], gymnasium.Env], seed: int) -> None:
        try:
            self._env: Any = create()
        except gymnasium.error.DependencyNotInstalled as error:  # its message has the install command
            raise UsageError(str(error)) from None
        if not isinstance(self._env, gymnasium.Env):
            raise UsageError(f"from_gymnasium needs a single gymnasium.Env, and got {type(self._env).__name__}.")
        self._action_space: Any = self._env.action_space
        action, nested = spaces.action_spec(self._action_space), spaces.nested_specs(self._env.observation_space)
        self._is_discrete, self._has_keys = isinstance(action, specs.DiscreteArray), isinstance(nested, Mapping)

        self._opening: Any = self._env.reset(seed=seed)  # only an actual reset shows whether `info` has a mask
        self._read_mask = self._mask_reader(nested, self._opening[1])
        if self._read_mask:
            nested = self._with_mask(nested, specs.Array(np.shape(self._read_mask(self._opening[1])), bool))
        self._layout = Layout(nested, action)
        self.specs = Specs(self._layout.spec, action)

    def reset(self) -> Any:
        (observation, info), self._opening = self._opening or self._env.reset(), None
        return self._observe(observation, info, ended=False)

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        space = self._action_space
        action = int(action + space.start) if self._is_discrete else np.array(action, space.dtype)
        observation, reward, terminated, truncated, info = self._env.step(action)
        return self._observe(observation, info, bool(terminated or truncated)), reward, terminated, truncated

    def close(self) -> None:
        self._env.close()

    def _mask_reader(self, nested: Any, info: dict[str, Any]) -> Callable[[dict[str, Any]], Any] | None:
        """How to get a mask that travels beside the observation, if one does."""
        if not self._is_discrete or (self._has_keys and any(key in nested for key in MASK_KEYS)):
            return None
        if "action_mask" in info:
            return lambda info: info.get("action_mask")
        try:
            method = self._env.get_wrapper_attr("action_masks")
        except AttributeError:
            return None
        return lambda _: method()

    def _with_mask(self, observation: Any, mask: Any) -> dict[str, Any]:
        return {**(observation if self._has_keys else {"observation": observation}), LEGAL_ACTIONS: mask}

    def _observe(self, observation: Any, info: dict[str, Any], ended: bool) -> Any:
        if self._read_mask:
            mask = self._read_mask(info)
            if mask is None and ended:  # many environments give none once the episode is over
                mask = np.ones(self._action_space.n, bool)
            observation = self._with_mask(observation, mask)
        return self._layout(observation, ended)
