"""Collecting chunks of experience: what all collectors share, and the one for environments on the device."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from dm_env import TimeStep
from jax.sharding import Mesh

from ...agents.protocols import Agent, Mode, Steps
from ...envs.protocols import FIRST, Env, Specs
from ...envs.timesteps import start, step_or_reset
from .mesh import AXIS, SHARED, SPLIT, per_shard, shard_key
from .programs import Seeds
from .scoreboard import Tally, tally


class Actor(NamedTuple):
    """A collector's state. A pool keeps its own, so `timestep` and `env` are then None."""

    key: Any
    ticks: Any
    memory: Any
    timestep: Any = None
    env: Any = None


ACTOR_LAYOUT = Actor(SHARED, SHARED, SPLIT, SPLIT, SPLIT)
ACT_LAYOUTS = (SHARED, ACTOR_LAYOUT, SPLIT), (ACTOR_LAYOUT, SPLIT)  # of the arguments of `act`, and of its results

Meanwhile = Callable[[int, int], Any]
"""Called with how many of a chunk's searches have been queued, and of how many. Returns the next parameters."""


def blank_timestep(specs: Specs, shape: tuple[int, ...]) -> TimeStep:
    """A batch of time steps with the shapes and types that agents are given."""
    observation = jax.tree.map(
        lambda spec: jnp.zeros((*shape, *spec.shape), jax.dtypes.canonicalize_dtype(spec.dtype)), specs.observation
    )
    return TimeStep(jnp.full(shape, FIRST), jnp.zeros(shape, jnp.float32), jnp.ones(shape, jnp.float32), observation)


def act(agent: Agent, mode: Mode, params: Any, actor: Actor, timestep: TimeStep) -> tuple[Actor, Steps]:
    key = shard_key(jax.random.fold_in(jax.random.fold_in(actor.key, 0), actor.ticks))
    action, memory, extras = agent.act(params, key, actor.memory, timestep, mode)
    return actor._replace(ticks=actor.ticks + 1, memory=memory), Steps(timestep, action, extras)


def act_on_shards(agent: Agent, mode: Mode, mesh: Mesh) -> Callable[[Any, Actor, TimeStep], tuple[Actor, Steps]]:
    return per_shard(functools.partial(act, agent, mode), mesh, *ACT_LAYOUTS)


class DeviceCollector:
    """Acts and steps in one compiled scan, each device with its own environments."""

    def __init__(self, agent: Agent, env: Env, mode: Mode, envs: int, chunk: int, mesh: Mesh, seeds: Seeds) -> None:
        self._agent, self._env, self._seeds, self.envs, self.mesh = agent, env, seeds, envs, mesh
        self._act = functools.partial(act, agent, mode)
        self._envs_per_shard, self._chunk = envs // mesh.size, chunk
        inputs, tallies = (SHARED, ACTOR_LAYOUT), jax.sharding.PartitionSpec(None, AXIS)
        self.pure_collect = per_shard(self._collect_shard, mesh, inputs, (ACTOR_LAYOUT, SPLIT, tallies))
        self._collect = seeds.program(self.pure_collect, mesh, inputs, (ACTOR_LAYOUT, SPLIT, SHARED), donate=(1,))
        start_all = per_shard(self._start_shard, mesh, (SHARED, SHARED), ACTOR_LAYOUT)
        self._start = seeds.program(start_all, mesh, (SHARED, SHARED), ACTOR_LAYOUT)

    def state_shapes(self, key: Any) -> Actor:
        return self._start.prepare(key, self._seeds.each(0))

    def rehearse(self, params: Any, key: Any, specs: Specs) -> tuple[Actor, Steps]:
        """Starts compiling, and gives the shapes of the collector's state and of a chunk."""
        return self._collect.prepare(params, self.state_shapes(key))[:2]

    def start(self, key: jax.Array, ticks: int = 0) -> Actor:
        return self._start(key, self._seeds.each(ticks))

    def collect(self, params: Any, actor: Any, meanwhile: Meanwhile | None = None) -> tuple[Any, Steps, Tally]:
        """One chunk. There is no host work to overlap, so `meanwhile` is not called."""
        with self._seeds.clock.timing("acting"):
            actor, steps, tallies = self._collect(params, actor)
            return actor, steps, self._seeds.rows(tallies)

    def following(self, actor: Any) -> TimeStep:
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
