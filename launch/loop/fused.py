"""The loop as one compiled program, for environments and replay that are both on the device."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.protocols import Specs
from ...planning.vmapped import least
from . import hosts
from .collectors import DeviceCollector
from .mesh import SHARED
from .programs import Seeds
from .schedule import Schedule
from .scoreboard import Tally
from .stages import STATE_LAYOUT, Learner, Stages, TrainState

SECONDS_PER_CALL = 0.5  # how long a signal or the progress bar may wait
MAX_TALLIES = 2**18


class FusedLoop:
    """Runs many iterations per call. How many depends on the machine, and what they compute does not."""

    state: TrainState

    def __init__(self, collector: DeviceCollector, stages: Stages, schedule: Schedule, seeds: Seeds) -> None:
        self._collector, self._stages, self._schedule, self._seeds = collector, stages, schedule, seeds
        self._tick_shape = (schedule.chunk, collector.envs)
        self._most = int(np.clip(MAX_TALLIES // seeds.count // np.prod(self._tick_shape), 1, 1024))
        inputs, outputs = (STATE_LAYOUT, SHARED, SHARED, SHARED, SHARED), (STATE_LAYOUT, SHARED, SHARED)
        self.program = seeds.program(self._iterate, stages.mesh, inputs, outputs, donate=(0,))

    def rehearse(self, learner: Learner, replay: Any, specs: Specs) -> TrainState:
        """Starts compiling, from shapes alone, and gives those of the whole state."""
        state = TrainState(learner, self._collector.state_shapes(learner.key), replay)
        return self.program.prepare(state, *[self._seeds.each(0)] * 4)[0]

    def begin(self, state: TrainState) -> None:
        self.state = state

    def advance(self, steps: list[int]) -> Tally:
        """Runs whole iterations for a moment, and stops with the one that gives some seed its `steps` more."""
        # The program cannot be timed from inside. One iteration in two halves shows how the rest divides.
        first, acting = self._call("acting", 1, steps, updates=0)
        _, learning = self._call("learning", 1, steps, collect=False)
        (iterations,) = hosts.greatest(min(self._most, int(SECONDS_PER_CALL / (acting + learning))))
        rest, both = self._call("learning", iterations, steps - first.is_step.sum((1, 2)))
        self._seeds.clock.move(both * acting / (acting + learning), "learning", "acting")
        return Tally(*(np.concatenate(halves, axis=1) for halves in zip(first, rest, strict=True)))

    def update_until(self, updates: int) -> None:
        """Learns without collecting."""
        self._call("learning", 1, 1, collect=False, updates=updates)

    def _call(
        self, activity: str, iterations: int, steps: Any, collect: bool = True, updates: int = -1
    ) -> tuple[Tally, float]:
        limits = map(self._seeds.each, (iterations, np.minimum(steps, 2**30), collect, updates))
        with self._seeds.clock.timing(activity):
            start = time.perf_counter()
            self.state, *results = self.program(self.state, *limits)
            tallies, done = self._seeds.rows(results)
            seconds = time.perf_counter() - start
        return Tally(*(x[:, : done[0]].reshape(len(done), -1, self._tick_shape[1]) for x in tallies)), seconds

    def _iterate(self, state: TrainState, iterations: Any, steps: Any, collect: Any, updates: Any) -> Any:
        """`updates` is the count to reach in each iteration, or negative for the one that is due."""

        def add_chunk(_: Any, carry: Any) -> Any:
            (learner, actor, replay), _ = carry
            params = self._stages.agent.acting_params(learner.agent)
            actor, chunk, tally = self._collector.pure_collect(params, actor)
            return TrainState(learner, actor, self._stages.add(replay, chunk, actor.timestep)), tally

        def iteration(carry: Any) -> Any:
            state, tallies, done, taken = carry
            # A loop of no or one trip keeps replay in place, where a conditional may copy it.
            state, tally = jax.lax.fori_loop(0, least(collect), add_chunk, (state, nothing))
            due = jnp.where(updates < 0, self._schedule.due(state.actor.ticks), updates)
            learner, replay = self._stages.update_until(state.learner, state.replay, due)
            tallies = jax.tree.map(lambda every, one: every.at[done].set(one), tallies, tally)
            return TrainState(learner, state.actor, replay), tallies, done + 1, taken + tally.is_step.sum()

        nothing = Tally(*(jnp.zeros(self._tick_shape, kind) for kind in (jnp.float32, bool, bool, bool)))
        tallies = jax.tree.map(lambda x: jnp.broadcast_to(x, (self._most, *x.shape)), nothing)
        start = state, tallies, jnp.int32(0), jnp.int32(0)
        return jax.lax.while_loop(lambda at: least((at[2] < iterations) & (at[3] < steps)), iteration, start)[:3]
