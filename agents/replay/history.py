"""Stacks of recent observations and actions, built by one function for acting and for learning."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.protocols import FIRST, LAST


class Recent(NamedTuple):
    """Consecutive steps with leading axes `[B, time]`."""

    observation: Any
    step_type: jax.Array
    action: jax.Array
    moves: Any = None  # [B], since the episode began, if they are counted


class Stack(NamedTuple):
    """Oldest first. What precedes the episode is 0 among the frames and −1 among the actions."""

    frames: Any  # [B, frames, ...]
    actions: jax.Array  # [B, actions]


@dataclasses.dataclass(frozen=True)
class History:
    """An agent's view of the past: the latest `frames` observations and the latest `actions` discrete ones."""

    frames: int = 1
    actions: int = 0
    counts_moves: bool = False

    @property
    def context(self) -> int:
        """How many earlier steps a stack reads."""
        return max(self.frames - 1, self.actions)

    def stack(self, recent: Recent, now: jax.Array) -> Stack:
        """The stack at each row's time `now`, which is `[B]` and at least `context`."""
        times = now[:, None] + jnp.arange(-self.context, 1)
        read = jax.vmap(lambda row, at: row[at])  # row by row, so that a sharded batch stays where it is
        ends = (read(recent.step_type, times) == LAST).at[:, -1].set(False)
        current = jnp.cumsum(ends[:, ::-1], axis=1)[:, ::-1] == 0

        def frames(array: jax.Array) -> jax.Array:
            keep = current[:, -self.frames :].reshape(len(now), self.frames, *[1] * (array.ndim - 2))
            return jnp.where(keep, read(array, times[:, -self.frames :]), jnp.zeros((), array.dtype))

        before = slice(self.context - self.actions, self.context)
        played = read(recent.action, times[:, before]) if self.actions else 0  # with none, they may be continuous
        return Stack(jax.tree.map(frames, recent.observation), jnp.where(current[:, before], played, -1))

    def init_memory(self, observation_spec: Any, batch: int) -> Recent:
        """A memory whose steps all belong to no episode. Its last step is room for the next."""
        shape = (batch, self.context + 1)
        observation = jax.tree.map(
            lambda spec: jnp.zeros(shape + spec.shape, jax.dtypes.canonicalize_dtype(spec.dtype)), observation_spec
        )
        moves = jnp.zeros(batch, jnp.int32) if self.counts_moves else None
        return Recent(observation, jnp.full(shape, LAST), jnp.zeros(shape, jnp.int32), moves)

    def observe(self, memory: Recent, observation: Any, step_type: jax.Array) -> tuple[Recent, Stack]:
        """The memory after a new time step, and the stack there. `remember` then adds the action."""
        latest = Recent(observation, step_type, jnp.zeros_like(memory.action[:, 0]))

        def push(past: jax.Array, new: jax.Array) -> jax.Array:
            return jnp.concatenate([past[:, 1:], new[:, None].astype(past.dtype)], axis=1)

        moves = jnp.where(step_type == FIRST, 0, memory.moves + 1) if self.counts_moves else None
        memory = jax.tree.map(push, memory._replace(moves=None), latest)._replace(moves=moves)
        return memory, self.stack(memory, jnp.full(len(step_type), self.context))

    def remember(self, memory: Recent, action: jax.Array) -> Recent:
        return memory._replace(action=memory.action.at[:, -1].set(action)) if self.actions else memory
