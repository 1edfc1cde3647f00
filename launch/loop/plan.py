"""Building a run from its settings: every shape and size is known, and checked, before anything is made."""

import contextlib
import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from ...agents.protocols import Agent, LearnInfo, Steps, acted_in
from ...agents.replay import Replay, ReplayState
from ...envs.errors import UsageError
from ...envs.protocols import Specs, is_env
from ..config.run_config import RunConfig
from ..config.settings import LoopSettings
from .collectors import Actor, act_on_shards, blank_timestep
from .mesh import device_memory, device_mesh, host_memory, host_mesh, on_mesh
from .schedule import Schedule
from .stages import Stages
from .traced import traced_once

# The rest is left for the networks, their activations and the search.
REPLAY_SHARE_OF_DEVICE = 0.6
REPLAY_SHARE_OF_HOST = 0.8


@dataclasses.dataclass(frozen=True)
class Plan:
    config: RunConfig
    env: Any
    specs: Specs
    agent: Agent
    seeds: int  # how many train at once
    stages: Stages
    acting_mesh: Mesh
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

    @property
    def replay_bytes(self) -> int:
        return self.seeds * size_in_bytes(self.replay_state)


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


def make_plan(config: RunConfig, seeds: int = 1) -> Plan:
    loop, mesh = config.loop, device_mesh(config.loop.devices, skip=config.loop.acting_devices or 0)
    acting_mesh = device_mesh(loop.acting_devices) if loop.acting_devices else mesh
    env = config.env.build(config.settings["env"])
    if is_env(env) and (loop.acting_devices or loop.groups > 1):
        raise UsageError(
            f"loop.acting_devices and loop.groups are for pools, and {config.env.name} steps on the device."
        )
    specs = read_specs(env)
    agent = build_agent(config, specs)
    if (shown := acted_in(agent, env)) is not env:
        env, specs = shown, Specs.of(shown)
    sampling = agent.sampling
    if sampling.is_online:
        sampling = dataclasses.replace(sampling, batch_size=loop.envs, length=loop.chunk + 1)
    _require_even("loop.envs", loop.envs, math.lcm(mesh.size, acting_mesh.size * loop.groups), loop.groups)
    _require_even("agent.batch_size", sampling.batch_size, mesh.size)

    traced, agent_state = traced_once(agent), jax.eval_shape(agent.init, jax.random.key(0))
    _require_room("the agent's state", seeds * size_in_bytes(agent_state), mesh, "Make its networks smaller.")
    chunk = _chunk_shapes(traced, agent_state, specs, loop, acting_mesh)
    step_bytes = size_in_bytes(chunk) // (loop.envs * loop.chunk)
    _require_room("a batch", seeds * sampling.batch_size * step_bytes // mesh.size, mesh, "Lower agent.batch_size.")
    least = sampling.span + loop.chunk
    if config.replay.capacity < least * loop.envs:
        raise UsageError(f"replay.capacity must be at least {least * loop.envs}: a chunk and a window for each env.")
    slots = min(
        config.replay.capacity // loop.envs, max(least, math.ceil(config.steps / loop.envs) if config.steps else 2**30)
    )
    slots = least if sampling.is_online else slots
    replay = Replay(sampling, slots)
    on_host = _needs_host(config, mesh, seeds * step_bytes * loop.envs * slots)

    stages = Stages(traced, replay, mesh, host_mesh() if on_host else mesh)
    info = _info_shapes(stages, agent_state, chunk)
    schedule = Schedule.of(loop, sampling)
    return Plan(config, env, specs, agent, seeds, stages, acting_mesh, schedule, on_host, chunk, agent_state, info)


def _require_even(name: str, count: int, parts: int, groups: int = 1) -> None:
    if count % parts:
        sharers = f"{parts // groups} devices" + f" in {groups} groups" * (groups > 1)
        nearest = max(1, round(count / parts)) * parts
        raise UsageError(f"{name} is {count}, which {sharers} cannot share.\nTry {nearest}, or fewer loop.devices.")


def _require_room(what: str, size: int, mesh: Mesh, advice: str) -> None:
    """Before compiling, which gives the whole peak but would hang or abort on sizes that are far too large."""
    if size > (room := device_memory(mesh) or host_memory()):
        raise UsageError(f"{what} needs at least {size / 1e9:,.1f} GB, and there are {room / 1e9:,.1f} GB.\n{advice}")


def _chunk_shapes(agent: Agent, state: Any, specs: Specs, loop: LoopSettings, mesh: Mesh) -> Steps:
    def tick(state: Any) -> Steps:
        envs = loop.envs // loop.groups
        actor = Actor(jax.random.key(0), jnp.int32(0), agent.init_memory(jnp.arange(envs)))
        return act_on_shards(agent, "train", mesh)(agent.acting_params(state), actor, blank_timestep(specs, (envs,)))[1]

    one = jax.eval_shape(tick, state)
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct((loop.envs, loop.chunk, *x.shape[1:]), x.dtype), one)


def _info_shapes(stages: Stages, state: Any, chunk: Steps) -> LearnInfo:
    def update(state: Any, key: jax.Array, chunk: Steps) -> LearnInfo:
        batch, _ = stages.replay.sample(stages.replay.init(chunk), key, stages.replay.sampling.batch_size)
        return stages.update(state, key, jnp.int32(0), batch)[1]

    state, key = on_mesh((state, jax.random.key(0)), stages.mesh)
    return jax.eval_shape(update, state, key, chunk)


def _needs_host(config: RunConfig, mesh: Mesh, size: int) -> bool:
    """Whether `size` bytes of replay go in host memory. Refuses a size that does not fit."""
    on_host, memory = REPLAY_SHARE_OF_HOST * host_memory() * jax.process_count(), device_memory(mesh)
    on_device = REPLAY_SHARE_OF_DEVICE * memory * mesh.size if memory else on_host
    location = config.replay.location
    if location == "auto":
        location = "device" if size <= on_device else "host"
    room = on_device if location == "device" else on_host
    if size > room:
        fits = int(min(config.replay.capacity, config.steps or math.inf) * room / size)
        raise UsageError(
            f"replay needs {size / 1e9:,.1f} GB, and the {location} has room for {room / 1e9:,.1f} GB.\n"
            f"Set replay.capacity to {fits} or less."
        )
    return location == "host"
