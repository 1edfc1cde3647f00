"""Building a run from its settings: every shape and size is known, and checked, before anything is made."""

import contextlib
import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep
from jax.sharding import Mesh

from ...agents.protocols import Agent, LearnInfo, Steps, acted_in
from ...agents.replay import Replay, ReplayState
from ...envs.errors import UsageError
from ...envs.protocols import FIRST, Specs, is_env
from ..config.run_config import RunConfig
from .clock import Clock, Program
from .mesh import SHARED, device_mesh, host_memory, host_mesh
from .schedule import Schedule
from .stages import REPLAY_LAYOUT, Learner, Stages

# The rest is left for the networks, their activations and the search.
REPLAY_SHARE_OF_DEVICE = 0.6
REPLAY_SHARE_OF_HOST = 0.8


@dataclasses.dataclass(frozen=True)
class Plan:
    config: RunConfig
    env: Any
    specs: Specs
    stages: Stages
    schedule: Schedule
    replay_on_host: bool
    chunk: Steps  # shapes and types, as are the next two
    agent_state: Any
    info: LearnInfo

    @property
    def parameters(self) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(self.agent_state.params))

    @property
    def replay_state(self) -> ReplayState:
        return jax.eval_shape(self.stages.replay.init, self.chunk)

    def new_learner(self, key: jax.Array, clock: Clock) -> Learner:
        def init(key: jax.Array) -> Learner:
            init_key, learn_key = jax.random.split(key)
            totals = jnp.zeros(len(self.info.metrics))
            return Learner(self.stages.agent.init(init_key), learn_key, jnp.int32(0), totals)

        return Program(init, clock, self.stages.mesh, (SHARED,), SHARED)(key)

    def new_replay(self, clock: Clock) -> ReplayState:
        stages = self.stages
        return Program(lambda: stages.replay.init(self.chunk), clock, stages.replay_mesh, (), REPLAY_LAYOUT)()


def size_in_bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def read_specs(env: Any) -> Specs:
    if is_env(env):
        return Specs.of(env)
    if not callable(env):
        raise UsageError(f"an environment must be an Env, or a function from seeds to a Pool, not {env!r}.")
    with contextlib.closing(env(np.zeros(1, np.int32))) as pool:  # pyright: ignore[reportArgumentType]
        return Specs.of(pool)


def build_agent(config: RunConfig, specs: Specs) -> Agent:
    agent = config.agent.build(specs, config.settings["agent"])
    if not isinstance(agent, Agent):
        raise UsageError(f"{config.agent.name} gave {type(agent).__name__}, which lacks methods of Agent.")
    return agent


def make_plan(config: RunConfig) -> Plan:
    loop, mesh = config.loop, device_mesh(config.loop.devices)
    env = config.env.build(config.settings["env"])
    specs = read_specs(env)
    agent = build_agent(config, specs)
    if (shown := acted_in(agent, env)) is not env:
        env, specs = shown, Specs.of(shown)
    sampling = agent.sampling
    if sampling.is_online:
        sampling = dataclasses.replace(sampling, batch_size=loop.envs, length=loop.chunk + 1)
    for name, count in ("loop.envs", loop.envs), ("agent.batch_size", sampling.batch_size):
        if count % mesh.size:
            nearest = max(1, round(count / mesh.size)) * mesh.size
            raise UsageError(
                f"{name} is {count}, which {mesh.size} devices cannot share.\nTry {nearest}, or fewer loop.devices."
            )

    key = jax.random.key(0)
    agent_state = jax.eval_shape(agent.init, key)
    chunk = _chunk_shapes(agent, agent_state, specs, loop.envs, loop.chunk)
    least = sampling.span + loop.chunk
    if config.replay.capacity < least * loop.envs:
        raise UsageError(f"replay.capacity must be at least {least * loop.envs}: a chunk and a window for each env.")
    slots = min(config.replay.capacity // loop.envs, max(least, math.ceil(config.steps / loop.envs)))
    slots = least if sampling.is_online else slots
    replay = Replay(sampling, slots)
    on_host = _needs_host(config, mesh, size_in_bytes(chunk) // loop.chunk * slots)

    def update(state: Any, chunk: Steps) -> LearnInfo:
        batch, _ = replay.sample(replay.init(chunk), key, sampling.batch_size)
        return agent.learn(state, key, agent.relabel(state, key, batch))[1]

    stages = Stages(agent, replay, mesh, host_mesh() if on_host else mesh)
    info = jax.eval_shape(update, agent_state, chunk)
    return Plan(config, env, specs, stages, Schedule.of(loop, sampling), on_host, chunk, agent_state, info)


def _chunk_shapes(agent: Agent, state: Any, specs: Specs, envs: int, ticks: int) -> Steps:
    def tick(state: Any) -> Steps:
        observation = jax.tree.map(
            lambda spec: jnp.zeros((envs, *spec.shape), jax.dtypes.canonicalize_dtype(spec.dtype)), specs.observation
        )
        timestep = TimeStep(jnp.full(envs, FIRST), jnp.zeros(envs), jnp.ones(envs), observation)
        memory = agent.init_memory(jnp.arange(envs))
        action, _, extras = agent.act(agent.acting_params(state), jax.random.key(0), memory, timestep, "train")
        return Steps(timestep, action, extras)

    one = jax.eval_shape(tick, state)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((envs, ticks, *x.shape[1:]), x.dtype), one)


def _needs_host(config: RunConfig, mesh: Mesh, size: int) -> bool:
    """Whether `size` bytes of replay go in host memory. Refuses a size that does not fit."""
    on_host = REPLAY_SHARE_OF_HOST * host_memory()
    memory = mesh.devices.flat[0].memory_stats()  # None for a CPU
    on_device = REPLAY_SHARE_OF_DEVICE * memory["bytes_limit"] * mesh.size if memory else on_host
    location = config.replay.location
    if location == "auto":
        location = "device" if size <= on_device else "host"
    room = on_device if location == "device" else on_host
    if size > room:
        fits = int(min(config.replay.capacity, config.steps) * room / size)
        raise UsageError(
            f"replay needs {size / 1e9:,.1f} GB, and the {location} has room for {room / 1e9:,.1f} GB.\n"
            f"Set replay.capacity to {fits} or less."
        )
    return location == "host"
