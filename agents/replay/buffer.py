"""A ring of steps for each environment, read as windows."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from dm_env import TimeStep

from ..protocols import Batch, LearnInfo, Steps
from .samplers import Latest, OnlineQueue, Prioritised, Starts, Uniform


@dataclasses.dataclass(frozen=True)
class Sampling:
    """What an agent learns from: `batch_size` windows of `context` steps and then `length` more."""

    batch_size: int
    length: int
    context: int = 0  # for a frame stack or a burn-in
    observed: int | None = None  # how many of the `length` steps need their observation; None for all
    trained: int = 1  # how many steps of a window count towards the replay ratio
    sampler: Uniform | Prioritised = dataclasses.field(default_factory=Uniform)
    extras_lengths: Any = None  # as `observed`, for each part of the extras: a prefix of their pytree

    @property
    def span(self) -> int:
        return self.context + self.length

    @property
    def is_online(self) -> bool:
        return isinstance(self.sampler, Latest)


ONLINE = Sampling(batch_size=1, length=2, sampler=Latest())
"""One update after each chunk, before the next action, from `[loop.envs, loop.chunk + 1]` steps.

The action and the extras of the last step mean nothing.
"""


class ReplayState(NamedTuple):
    """Streams advance together. A step's serial number is its tick, and its slot that modulo the ring."""

    steps: Steps  # [streams, slots, ...]
    masses: jax.Array | None  # [streams, slots], of the window that starts at each slot, if prioritised
    taken: jax.Array | None  # [streams], windows that have left the online queue, if there is one
    oldest: jax.Array  # the first serial number still held
    ticks: jax.Array  # the next serial number


class Location(NamedTuple):
    """Where each window of a batch starts. A serial number, unlike a slot, is never used again."""

    stream: jax.Array
    serial: jax.Array


@dataclasses.dataclass(frozen=True)
class Replay:
    """Stores each step once, extras unread. Every method works on any subset of the streams.

    An update calls `sample` and `dequeue` on one state, and `update` when it has learned, which may be much later.
    """

    sampling: Sampling
    slots: int

    def init(self, example: Steps) -> ReplayState:
        """An empty replay for steps with the `[streams, time, ...]` shapes and the types of `example`."""
        steps = jax.tree.map(lambda x: jnp.zeros((x.shape[0], self.slots, *x.shape[2:]), x.dtype), example)
        prioritised = isinstance(self.sampling.sampler, Prioritised)
        masses = jnp.zeros(steps.timestep.reward.shape, jnp.float32) if prioritised else None
        queued = isinstance(self.sampling.sampler, OnlineQueue)
        taken = jnp.zeros(example.timestep.reward.shape[0], jnp.int32) if queued else None
        return ReplayState(steps, masses, taken, jnp.int32(0), jnp.int32(0))

    def add(self, state: ReplayState, chunk: Steps) -> ReplayState:
        """Appends `[streams, time, ...]` steps. The ring must hold a chunk and a window."""
        streams, count = chunk.timestep.reward.shape
        serials = state.ticks + jnp.arange(count)
        steps = jax.tree.map(lambda ring, x: ring.at[:, serials % self.slots].set(x), state.steps, chunk)
        ticks = state.ticks + count
        state = state._replace(steps=steps, oldest=jnp.maximum(state.oldest, ticks - self.slots), ticks=ticks)
        sampler = self.sampling.sampler
        if state.masses is None or not isinstance(sampler, Prioritised):
            return state

        # A window goes with the first step of its context, and arrives with its own last step.
        lost = serials - self.slots + self.sampling.context
        masses = state.masses.at[:, self._slots_where(lost >= 0, lost)].set(0, mode="drop")
        complete = serials - self.sampling.length + 1
        where = Location(jnp.repeat(jnp.arange(streams), count), jnp.tile(complete, streams))
        unseen = state.steps._replace(timestep=state.steps.timestep._replace(observation=None))
        fresh = sampler.mass(sampler.initial(self._windows(unseen, where))).reshape(streams, count)
        slots = self._slots_where(complete >= self._starts(state).first, complete)
        return state._replace(masses=masses.at[:, slots].set(fresh, mode="drop"))

    def preview(self, state: ReplayState, timestep: TimeStep) -> ReplayState:
        """Shows `Latest` the `[streams]` time steps that the next chunk will start with."""
        rings = jax.tree.map(
            lambda ring, x: ring.at[:, state.ticks % self.slots].set(x), state.steps.timestep, timestep
        )
        return state._replace(steps=state.steps._replace(timestep=rings))

    def sample(self, state: ReplayState, key: jax.Array, count: int) -> tuple[Batch, Location]:
        """Draws `count` windows. The caller waits until the replay holds one."""
        sampler, span = self.sampling.sampler, self.sampling.span
        stream, serial, weights = sampler.draw(key, count, self._starts(state), state.masses)
        if state.taken is not None and isinstance(sampler, OnlineQueue):
            next_stream, index = sampler.waiting(state.taken, count, span, state.oldest)
            whole = index < state.ticks // span
            stream = jnp.where(whole, next_stream, stream)
            serial = jnp.where(whole, index * span + self.sampling.context, serial)
        where = Location(stream, serial)
        return Batch(self._windows(state.steps, where), weights), where

    def dequeue(self, state: ReplayState, count: int) -> ReplayState:
        """Notes that `count` windows were drawn, so that an online queue moves on."""
        sampler = self.sampling.sampler
        if state.taken is None or not isinstance(sampler, OnlineQueue):
            return state
        return state._replace(taken=sampler.after(state.taken, count, self.sampling.span, state.oldest, state.ticks))

    def update(self, state: ReplayState, where: Location, info: LearnInfo) -> ReplayState:
        """Stores an update's priorities and extras, except those of steps that have since been replaced."""
        sampler = self.sampling.sampler
        if info.priorities is not None and isinstance(sampler, Prioritised):
            held = where.serial >= self._starts(state).first
            state = state._replace(masses=self._write(state.masses, where, held, sampler.mass(info.priorities)))
        if info.extras is not None:
            length = jax.tree.leaves(info.extras)[0].shape[1]
            serial = where.serial[:, None] + jnp.arange(length)
            held = (serial >= state.oldest) & (True if info.refreshed is None else info.refreshed)
            each = Location(jnp.repeat(where.stream, length), serial.reshape(-1))
            values = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), info.extras)
            held = held.reshape(-1) & self._first_of_its_kind(each, held.reshape(-1))
            extras = self._write(state.steps.extras, each, held, values)
            state = state._replace(steps=state.steps._replace(extras=extras))
        return state

    def _starts(self, state: ReplayState) -> Starts:
        first, stop = state.oldest + self.sampling.context, state.ticks - self.sampling.length + 1
        return Starts(state.steps.timestep.reward.shape[0], first, stop)

    def _windows(self, steps: Steps, where: Location) -> Steps:
        def read(length: int, rings: Any) -> Any:
            slots = (where.serial[:, None] + jnp.arange(-self.sampling.context, length)) % self.slots
            at = where.stream[:, None], slots
            return jax.tree.map(lambda ring: ring.at[at].get(mode="promise_in_bounds"), rings)

        length, extras = self.sampling.length, self.sampling.extras_lengths
        timestep = TimeStep(length, length, length, self.sampling.observed or length)
        return jax.tree.map(read, Steps(timestep, length, length if extras is None else extras), steps)  # pyright: ignore

    def _slots_where(self, condition: jax.Array, serial: jax.Array) -> jax.Array:
        """Slots, out of range where `condition` fails so that a write there is dropped."""
        return jnp.where(condition, serial % self.slots, self.slots)

    def _write(self, rings: Any, where: Location, condition: jax.Array, values: Any) -> Any:
        at = where.stream, self._slots_where(condition, where.serial)
        return jax.tree.map(lambda ring, x: ring.at[at].set(x.astype(ring.dtype), mode="drop"), rings, values)

    def _first_of_its_kind(self, where: Location, held: jax.Array) -> jax.Array:
        """Picks one write for each step: on an accelerator, overlapping windows would interleave."""
        place = jnp.where(held, where.stream * self.slots + where.serial % self.slots, -1)
        order = jnp.argsort(place)
        differs = jnp.diff(place[order], prepend=-1) != 0
        return jnp.zeros_like(held).at[order].set(differs, unique_indices=True)
