"""Fixed features of an observation. They are kept sparse, so that a step costs what its active features do."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.errors import UsageError
from .spaces import count_states, shape_given
from .transitions import example_of

SCRAMBLE = 2654435761  # a prime near 2³² over the golden ratio


class Phi(NamedTuple):
    """A feature vector φ as its `[k]` active entries."""

    indices: jax.Array
    values: jax.Array  # [k], or [k, N] for N vectors with the same active entries

    def dot(self, table: jax.Array) -> jax.Array:
        """φᵀ table, for a table with a row for each feature."""
        return (self._along(table) * table[self.indices]).sum(0)

    def add_to(self, table: jax.Array, row: jax.Array) -> jax.Array:
        """table + φ rowᵀ."""
        phi = self.padded()
        return table.at[phi.indices].add((phi._along(table) * row).astype(table.dtype))

    def padded(self) -> "Phi":
        """With at least two entries. XLA treats one row as a slice, and may copy a whole table to update that."""
        if len(self.indices) > 1:
            return self
        return Phi(self.indices.repeat(2), jnp.concatenate([self.values, jnp.zeros_like(self.values)]))

    def dense(self, size: int) -> jax.Array:
        if len(self.indices) == 1:
            return self.values * (self.indices == jnp.arange(size))
        return jnp.zeros(size, self.values.dtype).at[self.indices].add(self.values)

    def _along(self, table: jax.Array) -> jax.Array:
        return jnp.expand_dims(self.values, range(self.values.ndim, table.ndim))


def unit(index: Any) -> Phi:
    return Phi(jnp.asarray(index, jnp.int32)[None], jnp.ones(1))


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """`size` features of one observation."""

    size: int
    active: Callable[[Any], Phi]

    def __call__(self, observation: Any) -> jax.Array:
        """The whole `[size]` vector."""
        return self.active(observation).dense(self.size)


def one_hot(states: int) -> Features:
    return Features(states, unit)


def tile_coding(low: Any, high: Any, tilings: int = 8, tiles: int = 8, max_size: int = 2**30) -> Features:
    """`tilings` grids of `tiles` to a side, each shifted by odd multiples of a fraction of a tile. φ has length 1.

    What lies outside `low` and `high` counts as at the edge. More than `max_size` tiles are hashed down to it.
    """
    low, high = np.ravel(low).astype(float), np.ravel(high).astype(float)
    if low.shape != high.shape or not (np.isfinite([low, high]).all() and (low < high).all()):
        raise UsageError(f"tile coding needs finite bounds, each low under its high, not {low} and {high}.")
    if min(tilings, tiles, max_size) < 1:
        raise UsageError(f"tilings, tiles and max_size must be at least 1, not {tilings}, {tiles} and {max_size}.")
    per_tiling = (tiles + 1) ** len(low)
    if tilings * per_tiling >= 2**31:
        raise UsageError(f"{len(low)} numbers are too many for {tiles} tiles to a side. Use fewer tiles.")
    shifts = np.outer(np.arange(tilings), 2 * np.arange(len(low)) + 1) % tilings / tilings
    strides, size = (tiles + 1) ** np.arange(len(low)), min(tilings * per_tiling, max_size)

    def active(observation: Any) -> Phi:
        if (given := jnp.size(observation)) != len(low):
            raise ValueError(f"tile coding has bounds for {len(low)} numbers, and the observation has {given}.")
        place = jnp.clip((jnp.ravel(observation) - low) / (high - low), 0, 1) * tiles
        indices = ((place + shifts).astype(jnp.int32) * strides).sum(-1) + np.arange(tilings) * per_tiling
        if size < tilings * per_tiling:
            indices = (indices.astype(jnp.uint32) * np.uint32(SCRAMBLE) >> 2) % size
        return Phi(indices.astype(jnp.int32), jnp.full(tilings, tilings**-0.5))

    return Features(size, active)


def as_features(features: Any, spec: Any) -> Features:
    """From `Features`, a function of one observation (a network's, say), an `[S, d]` table, or None for one-hot."""
    if features is None:
        return one_hot(count_states(spec))
    function = features if callable(features) else _rows_of(np.asarray(features, float), count_states(spec))
    shape = shape_given("features", function, example_of(spec))
    if len(shape) != 1 or not shape[0]:
        raise UsageError(f"features must be a vector for each observation, not of shape {list(shape)}.")
    if not isinstance(features, Features):
        return Features(shape[0], lambda seen: Phi(jnp.arange(shape[0]), jnp.asarray(function(seen), float)))
    if features.active is unit and features.size != count_states(spec):
        raise UsageError(f"one-hot features must number {count_states(spec)}, as the states do, not {features.size}.")
    return features


def _rows_of(table: np.ndarray, states: int) -> Callable[[Any], jax.Array]:
    if table.ndim != 2 or len(table) != states:
        raise UsageError(f"a table of features must have shape [{states}, features], not {list(table.shape)}.")
    if not (finite := np.isfinite(table).all(1)).all():
        raise UsageError(f"the features of state {finite.argmin()} are not finite.")
    return lambda state: jnp.asarray(table)[state]
