"""gymnax environments as an `Env`, for gymnax 0.0.9 and 1.0."""

import dataclasses
import importlib
import importlib.util
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError, unknown
from ..protocols import ObservationSpec
from ..timesteps import restart, transition
from .layout import Layout
from .spaces import narrow_spec


def from_gymnax(env: Any, params: Any = None) -> "Gymnax":
    """A gymnax environment to pass to `train`. An action mask is the observation's `legal_actions` or `action_mask`.

    Args:
        env: a registered id, or a gymnax `Environment`.
        params: its `EnvParams`. By default, its own defaults.
    """
    if importlib.util.find_spec("gymnax") is None:
        raise UsageError("gymnax is not installed. Install it with: pip install gymnax")
    gymnax = importlib.import_module("gymnax")
    if isinstance(env, str):
        if env not in gymnax.registered_envs:
            raise unknown("environment", f"gymnax/{env}", (f"gymnax/{known}" for known in gymnax.registered_envs))
        try:
            env = gymnax.make(env)[0]
        except NotImplementedError as error:
            raise UsageError(f"gymnax cannot make {env}: {error}") from None
    if not isinstance(env, gymnax.environments.environment.Environment):
        raise UsageError(
            f"from_gymnax needs an id or a gymnax Environment, not {type(env).__name__}.\n"
            "It calls step_env, which gymnax's wrappers do not wrap: subclass the environment instead."
        )
    return Gymnax(env, env.default_params if params is None else params)


class Gymnax:
    """Built on `step_env`, because `step` resets at once and, in 0.0.9, loses the final observation."""

    def __init__(self, env: Any, params: Any) -> None:
        self._env, self._params = env, params
        self._action_spec = _action_spec(env.action_space(params))
        shapes = jax.eval_shape(lambda key: env.reset_env(key, params)[0], jax.random.key(0))
        self._layout = Layout(_nested_specs(shapes, env.observation_space(params)), self._action_spec)

    def observation_spec(self) -> ObservationSpec:
        return self._layout.spec

    def action_spec(self) -> specs.Array:
        return self._action_spec

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]:
        observation, state = self._env.reset_env(key, self._params)
        return _as_arrays(state), restart(self._layout(observation, numpy=jnp))

    def step(self, state: Any, key: jax.Array, action: jax.Array) -> tuple[Any, TimeStep]:
        env, params = self._env, self._params
        observation, following, reward, done, _ = env.step_env(key, state, action, params)
        terminated = done
        if hasattr(env, "is_truncated"):  # since 1.0, `done` leaves out the time limit
            done = jnp.logical_or(done, env.is_truncated(following, params))
        elif hasattr(params, "max_steps_in_episode"):  # before, a termination is what a later limit would not avert
            later = dataclasses.replace(params, max_steps_in_episode=params.max_steps_in_episode + 1)
            terminated = jnp.logical_and(done, env.step_env(key, state, action, later)[3])
        reward, terminated, done = (jnp.reshape(jnp.asarray(value), ()) for value in (reward, terminated, done))
        observation = self._layout(observation, done.astype(bool), jnp)
        return _as_arrays(following), transition(observation, reward, terminated, done)


def _as_arrays(state: Any) -> Any:
    """gymnax's states start with Python numbers, whose weak types would change within a compiled loop."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.asarray(leaf).dtype), state)


def _action_spec(space: Any) -> specs.Array:
    if hasattr(space, "n"):
        return specs.DiscreteArray(int(space.n))
    if hasattr(space, "low") and jnp.issubdtype(space.dtype, jnp.floating):
        return specs.BoundedArray(space.shape, np.float32, np.asarray(space.low), np.asarray(space.high))
    raise UsageError(f"the action space {type(space).__name__} is not supported: use Discrete, or a Box of floats.")


def _nested_specs(shapes: Any, space: Any) -> Any:
    """Shapes and types are the observation's own, because several of gymnax's spaces misstate them."""
    if isinstance(shapes, Mapping):
        return {key: _nested_specs(item, getattr(space, "spaces", {}).get(key)) for key, item in shapes.items()}
    if hasattr(space, "n") and shapes.shape == ():
        return specs.DiscreteArray(int(space.n))
    if hasattr(space, "low") and space.shape == shapes.shape and np.shape(space.low) in ((), shapes.shape):
        return narrow_spec(shapes.shape, shapes.dtype, space.low, space.high)
    return jax.tree.map(lambda array: specs.Array(array.shape, array.dtype), shapes)
