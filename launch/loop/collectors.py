"""Collecting chunks of experience, from environments on the device or from a pool on the host."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep
from jax.sharding import Mesh

from ...agents.protocols import Agent, Mode, Steps
from ...envs.errors import UsageError
from ...envs.protocols import FIRST, Env, PoolFactory, ScoredPool, is_env
from ...envs.timesteps import start, step_or_reset
from .clock import Clock, Program
from .mesh import AXIS, SHARED, SPLIT, per_shard, shard_key
from .scoreboard import Tally, tally


class Actor(NamedTuple):
    """A collector's state. A pool keeps its own, so `timestep` and `env` are then None."""

    key: Any
    ticks: Any
    memory: Any
    timestep: Any = None
    env: Any = None


ACTOR_LAYOUT = Actor(SHARED, SHARED, SPLIT, SPLIT, SPLIT)

Meanwhile = Callable[[int], Any]
"""Called with the index of a tick in its chunk while that tick is under way. Returns the next parameters."""


def _act(agent: Agent, mode: Mode, params: Any, actor: Actor, timestep: TimeStep) -> tuple[Actor, Steps]:
    key = shard_key(jax.random.fold_in(jax.random.fold_in(actor.key, 0), actor.ticks))
    action, memory, extras = agent.act(params, key, actor.memory, timestep, mode)
    return actor._replace(ticks=actor.ticks + 1, memory=memory), Steps(timestep, action, extras)


class DeviceCollector:
    """Acts and steps in one compiled scan, each device with its own environments."""

    def __init__(self, agent: Agent, env: Env, mode: Mode, envs: int, chunk: int, mesh: Mesh, clock: Clock) -> None:
        self._agent, self._env, self._clock = agent, env, clock
        self._act = functools.partial(_act, agent, mode)
        self._envs_per_shard, self._chunk = envs // mesh.size, chunk
        tallies = jax.sharding.PartitionSpec(None, AXIS)
        inputs, outputs = (SHARED, ACTOR_LAYOUT), (ACTOR_LAYOUT, SPLIT, tallies)
        self.pure_collect = per_shard(self._collect_shard, mesh, inputs, outputs)
        self._collect = Program(self.pure_collect, clock, mesh, inputs, outputs, donate=(1,))
        start_all = per_shard(self._start_shard, mesh, (SHARED, SHARED), ACTOR_LAYOUT)
        self._start = Program(start_all, clock, mesh, (SHARED, SHARED), ACTOR_LAYOUT)

    def start(self, key: jax.Array, ticks: int = 0) -> Actor:
        return self._start(key, np.int32(ticks))

    def collect(self, params: Any, actor: Actor, meanwhile: Meanwhile | None = None) -> tuple[Actor, Steps, Tally]:
        """One chunk. There is no host work to overlap, so `meanwhile` is not called."""
        with self._clock.timing("acting"):
            actor, steps, tallies = self._collect(params, actor)
            return actor, steps, jax.device_get(tallies)

    def following(self, actor: Actor) -> TimeStep:
        """The time step that the next chunk starts with."""
        return actor.timestep

    def close(self) -> None:
        pass

    def _env_index(self) -> jax.Array:
        return jax.lax.axis_index(AXIS) * self._envs_per_shard + jnp.arange(self._envs_per_shard)

    def _env_keys(self, key: jax.Array, ticks: jax.Array) -> jax.Array:
        """By global index, so that an environment's stream does not depend on the mesh."""
        key = jax.random.fold_in(jax.random.fold_in(key, 1), ticks)
        return jax.vmap(jax.random.fold_in, (None, 0))(key, self._env_index())

    def _start_shard(self, key: jax.Array, ticks: jax.Array) -> Actor:
        state, timestep = jax.vmap(functools.partial(start, self._env))(self._env_keys(key, ticks))
        return Actor(key, ticks, self._agent.init_memory(self._env_index()), timestep, state)

    def _collect_shard(self, params: Any, actor: Actor) -> tuple[Actor, Steps, Tally]:
        def tick(actor: Actor, _: None) -> tuple[Actor, tuple[Steps, Tally]]:
            actor, step = self._act(params, actor, actor.timestep)
            follow = jax.vmap(functools.partial(step_or_reset, self._env))
            state, timestep = follow(actor.env, step.timestep, self._env_keys(actor.key, actor.ticks), step.action)
            return actor._replace(timestep=timestep, env=state), (step, tally(step.timestep, timestep))

        actor, (steps, tallies) = jax.lax.scan(tick, actor, length=self._chunk)
        return actor, jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), steps), tallies


class PoolCollector:
    """Acts on the device and steps a pool on the host, one tick at a time."""

    def __init__(
        self, agent: Agent, env: PoolFactory, mode: Mode, envs: int, chunk: int, mesh: Mesh, clock: Clock
    ) -> None:
        self._open, self._envs, self._chunk, self._clock = env, envs, chunk, clock
        self._pool: Any = None
        inputs, outputs = (SHARED, ACTOR_LAYOUT, SPLIT), (ACTOR_LAYOUT, SPLIT)
        act = per_shard(functools.partial(_act, agent, mode), mesh, inputs, outputs)
        self._act = Program(act, clock, mesh, inputs, outputs, donate=(1,))

        def start_actor(key: jax.Array, ticks: jax.Array) -> Actor:
            return Actor(key, ticks, agent.init_memory(jnp.arange(envs)))

        def stack(steps: list[Steps]) -> Steps:
            return jax.tree.map(lambda *ticks: jnp.stack(ticks, axis=1), *steps)

        self._start = Program(start_actor, clock, mesh, (SHARED, SHARED), ACTOR_LAYOUT)
        self._stack = Program(stack, clock, mesh, (SPLIT,), SPLIT)

    def start(self, key: jax.Array, ticks: int = 0) -> Actor:
        """Opens the pool on new episodes. Its seeds are hashed, so that no two runs or restarts share one."""
        self.close()
        entropy = [*np.asarray(jax.random.key_data(key)).tolist(), ticks]
        seeds = np.random.default_rng(entropy).choice(2**31 - 1, self._envs, replace=False)
        with self._clock.timing("environment"):
            self._pool = self._open(seeds.astype(np.int32))
            self._is_scored = isinstance(self._pool, ScoredPool)
            self._timestep = self._standardise(self._pool.reset())
        return self._start(key, np.int32(ticks))

    def collect(self, params: Any, actor: Actor, meanwhile: Meanwhile | None = None) -> tuple[Actor, Steps, Tally]:
        """One chunk. What `meanwhile` queues on the device runs behind the search, while the pool steps."""
        steps, tallies = [], []
        for index in range(self._chunk):
            before = self._timestep
            with self._clock.timing("acting"):
                actor, step = self._act(params, actor, before)
                step.action.copy_to_host_async()
                params = params if meanwhile is None else meanwhile(index)
                action = np.asarray(step.action)
            with self._clock.timing("environment"):
                self._timestep = self._standardise(self._pool.step(action))
            steps.append(step)
            tallies.append(tally(before, self._timestep, self._pool.score() if self._is_scored else None))
        with self._clock.timing("replay"):
            return actor, self._stack(steps), Tally(*map(np.stack, zip(*tallies, strict=True)))

    def following(self, actor: Actor) -> TimeStep:
        return self._timestep

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()
            self._pool = None

    def _standardise(self, timestep: TimeStep) -> TimeStep:
        """Copies, because a pool may use its arrays again."""
        observation = jax.tree.map(
            lambda x: np.array(x, jax.dtypes.canonicalize_dtype(np.result_type(x)), order="C"), timestep.observation
        )
        reward, discount = (np.array(x, np.float32) for x in (timestep.reward, timestep.discount))
        if reward.shape != (self._envs,):
            raise UsageError(f"a pool opened with {self._envs} seeds gave rewards of shape {reward.shape}.")
        return TimeStep(np.array(timestep.step_type, FIRST.dtype), reward, discount, observation)


Collector = DeviceCollector | PoolCollector


def make_collector(agent: Agent, env: Any, mode: Mode, envs: int, chunk: int, mesh: Mesh, clock: Clock) -> Collector:
    if is_env(env):
        return DeviceCollector(agent, env, mode, envs, chunk, mesh, clock)
    return PoolCollector(agent, env, mode, envs, chunk, mesh, clock)
