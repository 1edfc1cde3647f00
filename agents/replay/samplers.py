"""Ways to choose where windows start."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..protocols import Steps

FAN_OUT = 32


class Starts(NamedTuple):
    """The windows that can be drawn: in every stream, those with a serial number in [first, stop)."""

    streams: int
    first: jax.Array
    stop: jax.Array


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Every window is as likely as any other."""

    def draw(
        self, key: jax.Array, count: int, starts: Starts, masses: jax.Array | None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The stream, the serial number and the importance weight of `count` windows."""
        stream_key, serial_key = jax.random.split(key)
        stream = jax.random.randint(stream_key, (count,), 0, starts.streams)
        return stream, jax.random.randint(serial_key, (count,), starts.first, starts.stop), jnp.ones(count)


@dataclasses.dataclass(frozen=True)
class OnlineQueue(Uniform):
    """DreamerV3's: streams are also cut into windows that do not overlap, and a batch takes each of those once.

    They wait in order of time and then of stream. What is left of a batch is drawn uniformly.
    """

    def waiting(self, taken: jax.Array, count: int, span: int, oldest: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The stream and the index in time of the next `count` windows, after `[streams]` were `taken`."""
        place = self._head(taken, span, oldest) + jnp.arange(count)
        return place % len(taken), place // len(taken)

    def after(self, taken: jax.Array, count: int, span: int, oldest: jax.Array, ticks: jax.Array) -> jax.Array:
        """`taken` once a batch of `count` has been drawn."""
        head = self._head(taken, span, oldest)
        head = jnp.maximum(head, jnp.minimum(head + count, ticks // span * len(taken)))
        return (head + len(taken) - 1 - jnp.arange(len(taken))) // len(taken)

    def _head(self, taken: jax.Array, span: int, oldest: jax.Array) -> jax.Array:
        return jnp.maximum(taken.sum(), -(-oldest // span) * len(taken))  # past any that were overwritten


@dataclasses.dataclass(frozen=True)
class Latest(Uniform):
    """No replay: each stream's newest chunk, once. It ends with the time step that nobody has acted on yet."""

    def draw(
        self, key: jax.Array, count: int, starts: Starts, masses: jax.Array | None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        return jnp.arange(count), jnp.full(count, starts.stop), jnp.ones(count)


@dataclasses.dataclass(frozen=True)
class Prioritised:
    """P ∝ (priority + floor)^exponent, with the weight (N·P)^−importance_exponent (Schaul et al. 2016)."""

    initial: Callable[[Steps], jax.Array]  # the `[B]` priorities of new windows, given without observations
    exponent: float = 1.0
    importance_exponent: float = 1.0
    floor: float = 1e-2

    def mass(self, priority: jax.Array) -> jax.Array:
        return (priority.astype(jnp.float32) + self.floor) ** self.exponent

    def draw(
        self, key: jax.Array, count: int, starts: Starts, masses: jax.Array | None
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """As `Uniform.draw`, from `[streams, slots]` masses that are 0 where no window can start."""
        assert masses is not None
        index, total = draw_in_proportion(key, masses.reshape(-1), count)
        stream, slot = jnp.divmod(index, masses.shape[1])
        serial = starts.first + (slot - starts.first) % masses.shape[1]
        population = starts.streams * (starts.stop - starts.first).astype(jnp.float32)
        return stream, serial, (population * masses[stream, slot] / total) ** -self.importance_exponent


def draw_in_proportion(key: jax.Array, masses: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """`count` indices drawn in proportion to `masses`, and the total mass.

    The tree of sums is built afresh from its leaves, so rounding errors cannot pile up between updates.
    """
    levels = []
    while not levels or len(masses) > 1:
        levels.append(jnp.pad(masses, (0, -len(masses) % FAN_OUT)).reshape(-1, FAN_OUT))
        masses = levels[-1].sum(-1)
    index = jnp.zeros(count, jnp.int32)
    for level, fraction in zip(reversed(levels), jax.random.uniform(key, (len(levels), count, 1)), strict=True):
        children = level[index]
        running = jnp.cumsum(children, axis=-1)
        # Only a child with mass is ever taken, however the sums were rounded.
        passed = (running > fraction * running[:, -1:]) & (children > 0)
        index = index * FAN_OUT + jnp.where(passed.any(-1), passed.argmax(-1), children.argmax(-1))
    return index, masses[0]
