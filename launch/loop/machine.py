"""A plan as compiled programs. Making one takes no memory for the run's state, and says how much that will need."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import psutil
from jax.sharding import Mesh

from ...agents.protocols import Agent, Mode
from ...envs.errors import UsageError
from ...envs.protocols import is_env
from ..storage.replay_files import BYTES_PER_FILE
from .clock import Clock
from .collectors import DeviceCollector
from .fused import FusedLoop
from .mesh import SHARED, device_memory, host_memory
from .plan import Plan, size_in_bytes
from .pool_collector import PoolCollector
from .programs import Seeds
from .staged import StagedLoop
from .stages import REPLAY_LAYOUT, Learner, TrainState

COPIES_OF_A_FILE = 3  # of replay, on its way to the disk


class Memory(NamedTuple):
    """Predicted peaks, in bytes. A CPU's are all the host's."""

    device: int  # on the fullest
    host: int


def make_collector(
    agent: Agent, env: Any, mode: Mode, envs: int, chunk: int, mesh: Mesh, seeds: Seeds, groups: int = 1
) -> DeviceCollector | PoolCollector:
    if is_env(env):
        return DeviceCollector(agent, env, mode, envs, chunk, mesh, seeds)
    return PoolCollector(agent, env, mode, envs, chunk, mesh, seeds, groups)


def seed_keys(seed: int) -> jax.Array:
    """The keys of a run's learner, its actors and its evaluations."""
    return jax.random.split(jax.random.key(np.uint32(seed)), 3)


class Machine:
    def __init__(self, plan: Plan, clock: Clock) -> None:
        self.plan, self.seeds = plan, Seeds(plan.seeds, clock)
        stages, settings, seeds = plan.stages, plan.config.loop, self.seeds
        shape = settings.envs, settings.chunk
        self.collector = make_collector(
            stages.agent, plan.env, "train", *shape, plan.acting_mesh, seeds, settings.groups
        )
        if isinstance(self.collector, DeviceCollector) and not plan.replay_on_host:
            self.loop: FusedLoop | StagedLoop = FusedLoop(self.collector, stages, plan.schedule, seeds)
        else:
            prefetch = plan.config.replay.prefetch if plan.replay_on_host else 0
            self.loop = StagedLoop(self.collector, stages, plan.schedule, seeds, settings.lag, prefetch)

        def new_learner(key: jax.Array) -> Learner:
            init_key, learn_key = jax.random.split(key)
            return Learner(stages.agent.init(init_key), learn_key, jnp.int32(0), jnp.zeros(len(plan.info.metrics)))

        self._new_learner = seeds.program(new_learner, stages.mesh, (SHARED,), SHARED)
        self._new_replay = seeds.program(
            lambda _: stages.replay.init(plan.chunk), stages.replay_mesh, (SHARED,), REPLAY_LAYOUT
        )
        learner = self._new_learner.prepare(jax.ShapeDtypeStruct(seeds.shape, jax.random.key(0).dtype))
        self._shapes = self.loop.rehearse(learner, self._new_replay.prepare(seeds.each(0)), plan.specs)

    def new_state(self, run_seeds: list[int], ticks: int) -> TrainState:
        """Opens the environments as if after `ticks`, with a new learner and an empty replay."""
        keys = [seed_keys(seed) for seed in run_seeds]
        actor = self.collector.start(self.seeds.keys([key[1] for key in keys], self.collector.mesh), ticks)
        learner = self._new_learner(self.seeds.keys([key[0] for key in keys], self.plan.stages.mesh))
        return TrainState(learner, actor, self._new_replay(self.seeds.each(0)))

    def memory(self) -> Memory:
        """The state, and the most that a program needs besides. The host adds this process and a checkpoint."""
        held: dict[Any, int] = {}
        for leaf in jax.tree.leaves(self._shapes):
            for device in leaf.sharding.addressable_devices:
                held[device] = (
                    held.get(device, 0) + int(np.prod(leaf.sharding.shard_shape(leaf.shape))) * leaf.dtype.itemsize
                )
        working = dict.fromkeys(held, 0)
        for program in self.seeds.programs:
            if program.compiled is not None and program not in (self._new_learner, self._new_replay):
                use = program.compiled.memory_analysis()
                needed = use.temp_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes
                for device in program.mesh.local_devices:
                    working[device] = max(working[device], needed)
        copied = self.plan.replay_bytes // self.plan.seeds // jax.process_count() if self.seeds.shape else 0
        peaks = {device: held[device] + working[device] for device in held}
        for device in (devices := self.plan.stages.replay_mesh.local_devices):
            peaks[device] += copied // len(devices)  # one seed's replay, while it is saved
        on_host = sum(peak for device, peak in peaks.items() if device.platform == "cpu")
        on_device = max((peak for device, peak in peaks.items() if device.platform != "cpu"), default=0)
        saving = size_in_bytes(self.plan.agent_state) + COPIES_OF_A_FILE * min(BYTES_PER_FILE, self.plan.replay_bytes)
        return Memory(on_device, on_host + saving + psutil.Process().memory_info().rss)

    def require_room(self) -> None:
        rooms = Memory(device_memory(self.plan.stages.mesh) or 0, host_memory())
        for place, needed, room in zip(Memory._fields, self.memory(), rooms, strict=True):
            if needed > room > 0:
                raise UsageError(
                    f"this run needs {needed / 1e9:,.1f} GB, and the {place} has {room / 1e9:,.1f} GB.\n"
                    "Lower agent.batch_size, loop.envs or replay.capacity, or use more devices."
                )
