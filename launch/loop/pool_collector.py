"""Collecting chunks of experience from a pool on the host."""

import concurrent.futures
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep
from jax.sharding import Mesh

from ...agents.protocols import Agent, Mode, Steps
from ...envs.errors import UsageError
from ...envs.protocols import FIRST, PoolFactory, ScoredPool, Specs
from . import hosts
from .collectors import ACT_LAYOUTS, ACTOR_LAYOUT, Actor, Meanwhile, act_on_shards, blank_timestep
from .mesh import SHARED, SPLIT
from .programs import Seeds
from .scoreboard import Tally, tally


class Group:
    """One pool, whose environments have the shape `[seeds, envs]` or `[envs]`."""

    def __init__(self, env: PoolFactory, seeds: np.ndarray) -> None:
        self.pool, self._shape = env(seeds.ravel()), seeds.shape
        self.tallies: list[Tally] = []

    @property
    def timestep(self) -> TimeStep:
        return jax.tree.map(lambda x: x.reshape(*self._shape, *x.shape[1:]), self._flat)

    def reset(self) -> None:
        self._flat, self._is_scored = self._standardise(self.pool.reset()), isinstance(self.pool, ScoredPool)

    def step(self, actions: np.ndarray) -> None:
        before, pool = self._flat, self.pool
        self._flat = self._standardise(pool.step(actions.reshape(-1, *actions.shape[len(self._shape) :])))
        score = pool.score() if self._is_scored else None  # pyright: ignore[reportAttributeAccessIssue]
        self.tallies.append(jax.tree.map(np.array, tally(before, self._flat, score)))

    def _standardise(self, timestep: TimeStep) -> TimeStep:
        """Copies, because a pool may use its arrays again."""
        observation = jax.tree.map(
            lambda x: np.array(x, jax.dtypes.canonicalize_dtype(np.result_type(x)), order="C"), timestep.observation
        )
        reward, discount = (np.array(x, np.float32) for x in (timestep.reward, timestep.discount))
        if reward.shape != (np.prod(self._shape),):
            raise UsageError(f"a pool opened with {np.prod(self._shape)} seeds gave rewards of shape {reward.shape}.")
        return TimeStep(np.array(timestep.step_type, FIRST.dtype), reward, discount, observation)


class PoolCollector:
    """Acts on the devices and steps this host's share of the environments, one tick at a time.

    Environment i is in group i % groups. The groups take turns in a fixed order: one steps, on a thread of its own,
    while the devices search for the next.
    """

    def __init__(
        self, agent: Agent, env: PoolFactory, mode: Mode, envs: int, chunk: int, mesh: Mesh, seeds: Seeds, groups: int
    ) -> None:
        self._open, self._envs, self._chunk, self._count = env, envs, chunk, groups
        self.mesh, self._seeds, self._clock = mesh, seeds, seeds.clock
        self._groups: list[Group] = []
        self._stepper: concurrent.futures.Executor | None = None
        self._act = seeds.program(act_on_shards(agent, mode, mesh), mesh, *ACT_LAYOUTS, donate=(1,))

        def start_actor(key: jax.Array, ticks: jax.Array, group: jax.Array) -> Actor:
            key = key if groups == 1 else jax.random.fold_in(key, group)
            return Actor(key, ticks, agent.init_memory(jnp.arange(0, envs, groups) + group))

        def stack(steps: list[list[Steps]]) -> Steps:
            def one_array(*pieces: jax.Array) -> jax.Array:
                return jnp.stack(pieces, axis=1).reshape(envs, chunk, *pieces[0].shape[1:])

            return jax.tree.map(one_array, *(step for group in steps for step in group))

        self._start = seeds.program(start_actor, mesh, (SHARED, SHARED, SHARED), ACTOR_LAYOUT)
        self._stack = seeds.program(stack, mesh, (SPLIT,), SPLIT)

    def rehearse(self, params: Any, key: Any, specs: Specs) -> tuple[Any, Steps]:
        """Starts compiling, and gives the shapes of the collector's state and of a chunk."""
        actor = self._start.prepare(key, self._seeds.each(0), self._seeds.each(0))
        timestep = jax.eval_shape(lambda: blank_timestep(specs, (*self._seeds.shape, self._envs // self._count)))
        step = self._act.prepare(params, actor, timestep)[1]
        return [actor] * self._count, self._stack.prepare([[step] * self._chunk] * self._count)

    def start(self, key: jax.Array, ticks: int = 0) -> list[Actor]:
        """Opens the pools on new episodes. Their seeds are hashed, so that no two runs or restarts share one."""
        self.close()
        entropies = self._seeds.rows(jax.random.key_data(key)).tolist()
        drawn = [
            np.random.default_rng([*each, ticks]).choice(2**31 - 1, self._envs, replace=False) for each in entropies
        ]
        ours = np.array(drawn, np.int32).reshape(*self._seeds.shape, -1)[..., hosts.own_part(self._envs)]
        with self._clock.timing("environment"):
            for group in range(self._count):
                self._groups.append(Group(self._open, ours[..., group :: self._count]))
                self._groups[-1].reset()
        self._stepper = concurrent.futures.ThreadPoolExecutor(1) if self._count > 1 else None
        return [self._start(key, self._seeds.each(ticks), self._seeds.each(group)) for group in range(self._count)]

    def collect(self, params: Any, actors: list[Actor], meanwhile: Meanwhile | None = None) -> tuple[Any, Steps, Tally]:
        """One chunk. What `meanwhile` queues on the devices runs behind the search, while a pool steps."""
        actors, steps = list(actors), [[] for _ in self._groups]
        stepping: dict[int, concurrent.futures.Future[None]] = {}
        for turn in range(self._chunk * self._count):
            group = self._groups[index := turn % self._count]
            with self._clock.timing("environment"):
                if index in stepping:
                    stepping[index].result()
            with self._clock.timing("acting"):
                actors[index], step = self._act(params, actors[index], self._on_devices(group.timestep))
                step.action.copy_to_host_async()
                params = params if meanwhile is None else meanwhile(turn + 1, self._chunk * self._count)
                action = hosts.local(step.action)
            steps[index].append(step)
            with self._clock.timing("environment"):
                if self._stepper is None:
                    group.step(action)
                else:
                    stepping[index] = self._stepper.submit(group.step, action)
        with self._clock.timing("replay"):
            chunk = self._stack(steps)
        with self._clock.timing("environment"):
            for future in stepping.values():
                future.result()
        return actors, chunk, self._take_tallies()

    def following(self, actors: list[Actor]) -> TimeStep:
        """The time step that the next chunk starts with."""
        axis = len(self._seeds.shape)

        def interleave(*arrays: np.ndarray) -> np.ndarray:
            return np.stack(arrays, axis + 1).reshape(*self._seeds.shape, -1, *arrays[0].shape[axis + 1 :])

        return self._on_devices(jax.tree.map(interleave, *(group.timestep for group in self._groups)))

    def close(self) -> None:
        if self._stepper is not None:
            self._stepper.shutdown()
        while self._groups:
            self._groups.pop().pool.close()

    def _on_devices(self, timestep: TimeStep) -> TimeStep:
        return timestep if jax.process_count() == 1 else hosts.spread(timestep, self.mesh, self._seeds.layout(SPLIT))

    def _take_tallies(self) -> Tally:
        """`[seeds, ticks, envs]`, of all hosts."""

        def arrange(*by_group_and_tick: np.ndarray) -> np.ndarray:
            array = np.reshape(by_group_and_tick, (self._count, self._chunk, self._seeds.count, -1))
            return array.transpose(2, 1, 3, 0).reshape(self._seeds.count, self._chunk, -1)

        tallies = [one for group in self._groups for one in group.tallies]
        for group in self._groups:
            group.tallies.clear()
        return hosts.joined(Tally(*(arrange(*field) for field in zip(*tallies, strict=True))), axis=2)
