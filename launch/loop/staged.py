"""The loop driven from the host, for a pool or for replay in host memory."""

import collections
from typing import Any

import jax
from jax.sharding import Mesh

from ...envs.protocols import Specs
from . import hosts
from .collectors import DeviceCollector, blank_timestep
from .mesh import SHARED, SPLIT
from .pool_collector import PoolCollector
from .programs import Seeds
from .schedule import Schedule
from .scoreboard import Tally
from .stages import REPLAY_LAYOUT, Learner, Stages, TrainState


class StagedLoop:
    """With a lag of one, a chunk's updates are spread over the ticks of the next.

    Each tick queues its search and then its share of updates, so the device learns while the pool steps.
    One thread does all the queueing, so the order never depends on which side is faster.
    """

    state: TrainState

    def __init__(
        self,
        collector: DeviceCollector | PoolCollector,
        stages: Stages,
        schedule: Schedule,
        seeds: Seeds,
        lag: int,
        prefetch: int,
    ) -> None:
        self._collector, self._stages, self._schedule, self._seeds = collector, stages, schedule, seeds
        self._clock, self._online, self._prefetch = seeds.clock, stages.replay.sampling.is_online, prefetch
        self._lagged = bool(lag) and isinstance(collector, PoolCollector) and not self._online
        near, replay = stages.replay_mesh, REPLAY_LAYOUT
        self._add = seeds.program(stages.add, near, (replay, SPLIT, SPLIT), replay, donate=(0,))
        self._sample = seeds.program(stages.sample, near, (replay, SHARED, SHARED), (replay, SPLIT, SPLIT), donate=(0,))
        self.program = seeds.program(stages.learn, stages.mesh, (SHARED, SPLIT), (SHARED, SPLIT), donate=(0,))
        self._write_back = seeds.program(stages.write_back, near, (replay, SPLIT, SPLIT), replay, donate=(0,))

    def rehearse(self, learner: Learner, replay: Any, specs: Specs) -> TrainState:
        """Starts compiling, from shapes alone, and gives those of the whole state."""

        def anywhere(shapes: Any) -> Any:
            return jax.tree.map(lambda x: x.update(sharding=None), shapes)

        key, state = anywhere((learner.key, learner.agent))
        actor, chunk = self._collector.rehearse(jax.eval_shape(self._stages.agent.acting_params, state), key, specs)
        envs = chunk.timestep.reward.shape[:-1]
        self._add.prepare(
            replay, anywhere(chunk), jax.eval_shape(lambda: blank_timestep(specs, envs)) if self._online else None
        )
        _, batch, where = self._sample.prepare(replay, key, self._seeds.each(0))
        learner, info = self.program.prepare(learner, anywhere(batch))
        if jax.tree.leaves(info):
            self._write_back.prepare(replay, where, anywhere(info))
        return TrainState(learner, actor, replay)

    def begin(self, state: TrainState) -> None:
        self.state = state
        self._ticks, self._updates = self._seeds.common(state.replay.ticks), self._seeds.common(state.learner.updates)
        self._sample_key = hosts.key_on(self._stages.replay_mesh, state.learner.key)  # outlives donation

    def advance(self, steps: list[int]) -> Tally:
        """Runs one iteration."""
        done, owed = self._updates, self._schedule.due(self._ticks) - self._updates

        def meanwhile(turns: int, of: int) -> Any:
            self._queue_updates(done + owed * turns // of)
            return self._params()

        actor, chunk, tallies = self._collector.collect(self._params(), self.state.actor, meanwhile)
        with self._clock.timing("replay"):
            following = self._collector.following(actor) if self._online else None
            arrived = self._move((chunk, following), self._collector.mesh, self._stages.replay_mesh)
            self.state = self.state._replace(actor=actor, replay=self._add(self.state.replay, *arrived))
        self._ticks += self._schedule.chunk
        if not self._lagged:
            self.update_until(self._schedule.due(self._ticks))
        return tallies

    def update_until(self, updates: int) -> None:
        """Learns without collecting."""
        self._queue_updates(updates)
        self._wait_for_learner()

    def _params(self) -> Any:
        params = self._stages.agent.acting_params(self.state.learner.agent)
        return self._move(params, self._stages.mesh, self._collector.mesh, SHARED)

    def _move(self, data: Any, source: Mesh, destination: Mesh, layout: Any = SPLIT) -> Any:
        return data if source == destination else hosts.spread(data, destination, self._seeds.layout(layout))

    def _wait_for_learner(self) -> None:
        with self._clock.timing("learning"):
            self.state.learner.updates.block_until_ready()

    def _queue_updates(self, updates: int) -> None:
        """Returns without waiting for them. A prefetched batch is drawn before the last one's results are stored."""
        if updates <= self._updates:
            return
        self._wait_for_learner()  # for the last tick's, so that their time is not charged to acting
        (learner, actor, replay), mesh, near = self.state, self._stages.mesh, self._stages.replay_mesh
        unstored: collections.deque[tuple[Any, Any]] = collections.deque()
        for index in range(self._updates, updates):
            with self._clock.timing("replay"):
                replay, batch, where = self._sample(replay, self._sample_key, self._seeds.each(index))
                batch = self._move(batch, near, mesh)
            with self._clock.timing("learning"):
                learner, info = self.program(learner, batch)
            unstored += [(where, info)] if jax.tree.leaves(info) else []
            with self._clock.timing("replay"):
                while len(unstored) > (self._prefetch if index + 1 < updates else 0):
                    where, info = unstored.popleft()
                    replay = self._write_back(replay, where, self._move(info, mesh, near))
        self.state, self._updates = TrainState(learner, actor, replay), updates
