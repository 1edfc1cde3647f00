"""The loop as one compiled program, for environments and replay that are both on the device."""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec

from .clock import Clock, Program
from .collectors import DeviceCollector
from .mesh import AXIS, SHARED
from .schedule import Schedule
from .scoreboard import Tally
from .stages import STATE_LAYOUT, Stages, TrainState

SECONDS_PER_CALL = 0.5  # how long a signal or the progress bar may wait
MAX_TALLIES = 2**18


class FusedLoop:
    """Runs many iterations per call. How many depends on the machine, and what they compute does not."""

    def __init__(
        self, state: TrainState, collector: DeviceCollector, stages: Stages, schedule: Schedule, clock: Clock
    ) -> None:
        self.state = state
        self._collector, self._stages, self._schedule, self._clock = collector, stages, schedule, clock
        self._tick_shape = (schedule.chunk, len(state.actor.timestep.reward))
        self._most = int(np.clip(MAX_TALLIES // np.prod(self._tick_shape), 1, 1024))
        inputs = (STATE_LAYOUT, SHARED, SHARED, SHARED, SHARED)
        outputs = (STATE_LAYOUT, PartitionSpec(None, None, AXIS), SHARED)
        self._program = Program(self._iterate, clock, stages.mesh, inputs, outputs, donate=(0,))

    def advance(self, steps: int) -> Tally:
        """Runs whole iterations for a moment, and stops with the one that reaches `steps` more agent steps."""
        # The program cannot be timed from inside. One iteration in two halves shows how the rest divides.
        first, acting = self._call("acting", 1, steps, learn=False)
        _, learning = self._call("learning", 1, steps, collect=False)
        iterations = min(self._most, int(SECONDS_PER_CALL / (acting + learning)))
        rest, both = self._call("learning", iterations, steps - int(first.is_step.sum()))
        self._clock.move(both * acting / (acting + learning), "learning", "acting")
        return Tally(*map(np.concatenate, zip(first, rest, strict=True)))

    def finish(self) -> None:
        """No update is ever left owing."""

    def _call(
        self, activity: str, iterations: int, steps: int, collect: bool = True, learn: bool = True
    ) -> tuple[Tally, float]:
        limits = np.int32(iterations), np.int32(min(steps, 2**30)), np.int32(collect), np.bool_(learn)
        program = self._program.compile(self.state, *limits)
        with self._clock.timing(activity):
            start = time.perf_counter()
            self.state, tallies, done = program(self.state, *limits)
            tallies, done = jax.device_get((tallies, done))
            seconds = time.perf_counter() - start
        return Tally(*(x[:done].reshape(-1, self._tick_shape[1]) for x in tallies)), seconds

    def _iterate(self, state: TrainState, iterations: Any, steps: Any, collect: Any, learn: Any) -> Any:
        def add_chunk(_: Any, carry: Any) -> Any:
            (learner, actor, replay), _ = carry
            params = self._stages.agent.acting_params(learner.agent)
            actor, chunk, tally = self._collector.pure_collect(params, actor)
            return TrainState(learner, actor, self._stages.add(replay, chunk, actor.timestep)), tally

        def iteration(carry: Any) -> Any:
            state, tallies, done, taken = carry
            # A loop of no or one trip keeps replay in place, where a conditional may copy it.
            state, tally = jax.lax.fori_loop(0, collect, add_chunk, (state, nothing))
            due = jnp.where(learn, self._schedule.due(state.actor.ticks), 0)
            learner, replay = self._stages.update_until(state.learner, state.replay, due)
            tallies = jax.tree.map(lambda every, one: every.at[done].set(one), tallies, tally)
            return TrainState(learner, state.actor, replay), tallies, done + 1, taken + tally.is_step.sum()

        nothing = Tally(*(jnp.zeros(self._tick_shape, kind) for kind in (jnp.float32, bool, bool, bool)))
        tallies = jax.tree.map(lambda x: jnp.broadcast_to(x, (self._most, *x.shape)), nothing)
        start = state, tallies, jnp.int32(0), jnp.int32(0)
        return jax.lax.while_loop(lambda carry: (carry[2] < iterations) & (carry[3] < steps), iteration, start)[:3]
