"""The loop driven from the host, for a pool or for replay in host memory."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .clock import Clock, Program
from .collectors import Collector, PoolCollector
from .mesh import SHARED, SPLIT, shardings
from .schedule import Schedule
from .scoreboard import Tally
from .stages import REPLAY_LAYOUT, Stages, TrainState


class StagedLoop:
    """With a lag of one, a chunk's updates are spread over the ticks of the next.

    Each tick queues its search and then its share of updates, so the device learns while the pool steps.
    One thread does all the queueing, so the order never depends on which side is faster.
    """

    def __init__(
        self, state: TrainState, collector: Collector, stages: Stages, schedule: Schedule, clock: Clock, lag: int
    ) -> None:
        self.state = state
        self._collector, self._stages, self._schedule, self._clock = collector, stages, schedule, clock
        self._online = stages.replay.sampling.is_online
        self._lagged = bool(lag) and isinstance(collector, PoolCollector) and not self._online
        self._ticks, self._updates = int(state.actor.ticks), int(state.learner.updates)
        mesh, near, replay = stages.mesh, stages.replay_mesh, REPLAY_LAYOUT
        self._sample_key = jax.device_put(jnp.copy(state.learner.key), shardings(near, SHARED))  # outlives donation
        self._add = Program(stages.add, clock, near, (replay, SPLIT, SPLIT), replay, donate=(0,))
        self._sample = Program(stages.sample, clock, near, (replay, SHARED, SHARED), SPLIT)
        self._learn = Program(stages.learn, clock, mesh, (SHARED, SPLIT), (SHARED, SPLIT), donate=(0,))
        self._write_back = Program(stages.write_back, clock, near, (replay, SPLIT, SPLIT), replay, donate=(0,))

    def advance(self, steps: int) -> Tally:
        """Runs one iteration."""
        done, owed = self._updates, self._schedule.due(self._ticks) - self._updates

        def meanwhile(tick: int) -> Any:
            self._update_until(done + owed * (tick + 1) // self._schedule.chunk)
            return self._params()

        actor, chunk, tallies = self._collector.collect(self._params(), self.state.actor, meanwhile)
        with self._clock.timing("replay"):
            following = self._collector.following(actor) if self._online else None
            replay = self._add(self.state.replay, *self._move((chunk, following), self._stages.replay_mesh))
        self.state = self.state._replace(actor=actor, replay=replay)
        self._ticks += self._schedule.chunk
        if not self._lagged:
            self.finish()
        return tallies

    def finish(self) -> None:
        """Does the updates that are still owed."""
        self._update_until(self._schedule.due(self._ticks))
        self._wait_for_learner()

    def _params(self) -> Any:
        return self._stages.agent.acting_params(self.state.learner.agent)

    def _move(self, data: Any, mesh: Any) -> Any:
        on_host = self._stages.replay_mesh != self._stages.mesh
        return jax.device_put(data, shardings(mesh, SPLIT)) if on_host else data

    def _wait_for_learner(self) -> None:
        with self._clock.timing("learning"):
            self.state.learner.updates.block_until_ready()

    def _update_until(self, updates: int) -> None:
        """Queues the updates and returns without waiting for them."""
        self._wait_for_learner()  # for the last tick's, so that their time is not charged to acting
        learner, actor, replay = self.state
        for index in range(self._updates, updates):
            with self._clock.timing("replay"):
                batch, where = self._sample(replay, self._sample_key, np.int32(index))
                batch = self._move(batch, self._stages.mesh)
            with self._clock.timing("learning"):
                learner, info = self._learn(learner, batch)
            if jax.tree.leaves((info, replay.taken)):
                with self._clock.timing("replay"):
                    replay = self._write_back(replay, where, self._move(info, self._stages.replay_mesh))
        self.state, self._updates = TrainState(learner, actor, replay), updates
