"""Checks that an environment follows the protocols and the episode convention."""

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any, cast

import jax
import numpy as np
from dm_env import TimeStep, specs

from .errors import UsageError
from .protocols import FIRST, LAST, LEGAL_ACTIONS, MID, Env, Pool, PoolFactory, Specs, is_env, lookup
from .timesteps import start, step_or_reset

NUM_ENVS = 3


class ConformanceError(UsageError):
    """An environment breaks the convention of `planax.envs.protocols`."""


def check_env(env: Env | PoolFactory, steps: int = 200) -> None:
    """Plays random legal actions in an `Env`, or in the pools that a function opens from seeds.

    Raises `ConformanceError` at the first broken rule. Episode ends are checked only if `steps` reaches one.
    """
    open_pool = functools.partial(_EnvAsPool, env) if is_env(env) else cast(PoolFactory, env)
    runs = []
    for _ in range(2):
        with contextlib.closing(open_pool(np.arange(NUM_ENVS, dtype=np.int32))) as pool:
            _require(isinstance(pool, Pool), "a pool needs observation_spec, action_spec, reset and step")
            runs.append(_play(pool, steps))
    same = map(np.array_equal, jax.tree.leaves(runs[0]), jax.tree.leaves(runs[1]))
    _require(all(same), "the same seeds and actions must give the same time steps")
    _require((runs[0][0].step_type == FIRST).all(), "reset must give FIRST")
    for previous, timestep in itertools.pairwise(runs[0]):
        starts, ended = timestep.step_type == FIRST, previous.step_type == LAST
        _require((starts == ended).all(), "FIRST must follow LAST, and nothing else")


def _play(pool: Pool, steps: int) -> list[TimeStep]:
    described, random = Specs.of(pool), np.random.default_rng(0)
    timesteps = []
    timestep = pool.reset()
    for _ in range(steps):
        _check_timestep(timestep, described)
        timesteps.append(jax.tree.map(np.array, timestep))
        timestep = pool.step(_random_actions(random, described.action, timestep.observation))
    return timesteps


def _check_timestep(timestep: TimeStep, described: Specs) -> None:
    for field in ("step_type", "reward", "discount"):
        _require(np.shape(getattr(timestep, field)) == (NUM_ENVS,), f"{field} must be one number per environment")
    step_type, reward, discount = map(np.asarray, timestep[:3])
    _require(np.isin(step_type, (FIRST, MID, LAST)).all(), "step_type must be FIRST, MID or LAST")
    _require(np.isfinite(reward).all(), "the reward must be finite")
    _require((reward[step_type == FIRST] == 0).all(), "FIRST must have reward 0")
    _require(np.isin(discount, (0, 1)).all(), "the discount must be 0 or 1: gamma belongs to the agent")
    _require((discount[step_type != LAST] == 1).all(), "only LAST may have discount 0")

    expected, structure = jax.tree.flatten_with_path(described.observation)
    _require(jax.tree.structure(timestep.observation) == structure, "the observation's keys must match its spec")
    for (path, spec), array in zip(expected, jax.tree.leaves(timestep.observation), strict=True):
        name = f"observation{jax.tree_util.keystr(path)}"
        _require(array.shape == (NUM_ENVS, *spec.shape), f"{name} has shape {array.shape[1:]}, not {spec.shape}")
        _require(array.dtype == spec.dtype, f"{name} has type {array.dtype}, not {spec.dtype}")
        _require(np.isfinite(array).all(), f"{name} must be finite")
    legal = lookup(timestep.observation, LEGAL_ACTIONS)
    if legal is not None:
        size = getattr(described.action, "num_values", None)
        _require(legal.shape[1:] == (size,), f"{LEGAL_ACTIONS} must have one entry per discrete action")
        _require(legal[step_type != LAST].any(-1).all(), "some action must be legal until LAST")


def _random_actions(random: np.random.Generator, spec: specs.Array, observation: Any) -> np.ndarray:
    if isinstance(spec, specs.DiscreteArray):
        legal = lookup(observation, LEGAL_ACTIONS)
        scores = random.random((NUM_ENVS, spec.num_values)) + (0 if legal is None else legal)
        return scores.argmax(-1).astype(np.int32)
    if not isinstance(spec, specs.BoundedArray):
        raise ConformanceError("the action spec must be a DiscreteArray or a BoundedArray.")
    actions = random.normal(size=(NUM_ENVS, *spec.shape))
    return np.clip(actions, spec.minimum, spec.maximum).astype(spec.dtype)


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ConformanceError(f"{rule}.")


class _EnvAsPool:
    """Runs an `Env` under jit and vmap, as the collector does."""

    def __init__(self, env: Env, seeds: np.ndarray) -> None:
        self.observation_spec, self.action_spec = env.observation_spec, env.action_spec
        keys = jax.jit(jax.vmap(lambda seed, tick: jax.random.fold_in(jax.random.key(seed), tick), (0, None)))
        self._keys = (keys(seeds, tick) for tick in itertools.count())
        self._start: Callable = jax.jit(jax.vmap(functools.partial(start, env)))
        self._step: Callable = jax.jit(jax.vmap(functools.partial(step_or_reset, env)))
        key = jax.random.key(0)
        state = jax.eval_shape(env.reset, key)[0]
        following = jax.eval_shape(env.step, state, key, env.action_spec().generate_value())[0]
        types = [jax.tree.map(lambda x: (x.shape, x.dtype), tree) for tree in (state, following)]
        _require(types[0] == types[1], "step must keep the state's structure, shapes and types")

    def reset(self) -> TimeStep:
        self._state, self._timestep = self._start(next(self._keys))
        return jax.device_get(self._timestep)

    def step(self, actions: np.ndarray) -> TimeStep:
        self._state, self._timestep = self._step(self._state, self._timestep, next(self._keys), actions)
        return jax.device_get(self._timestep)

    def close(self) -> None:
        pass
