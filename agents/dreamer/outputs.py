"""What heads predict. Each output is float32, and owns its loss."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from .layers import Linear, Mlp, Style

_POSITIVE_BINS = np.expm1(np.linspace(0, 20, 128)).astype(np.float32)
BINS = np.concatenate([-_POSITIVE_BINS[:0:-1], _POSITIVE_BINS])


def symlog(x: jax.Array) -> jax.Array:
    return jnp.sign(x) * jnp.log1p(jnp.abs(x))


def symexp(x: jax.Array) -> jax.Array:
    return jnp.sign(x) * jnp.expm1(jnp.abs(x))


@dataclasses.dataclass(frozen=True)
class Squashing:
    """An invertible map from a quantity to what the network reads or predicts."""

    apply: Callable[[jax.Array], jax.Array]
    invert: Callable[[jax.Array], jax.Array]


SYMLOG = Squashing(symlog, symexp)


def scaling(factor: float) -> Squashing:
    return Squashing(lambda x: x * factor, lambda x: x / factor)


class TwoHot(NamedTuple):
    """A scalar as a distribution over `BINS`. Weights and the mean are taken in raw space."""

    logits: jax.Array

    def mean(self) -> jax.Array:
        # Mirrored bins are paired first: they reach ±4.85e8, so a plain float32 sum would not start at 0.
        p, middle = jax.nn.softmax(self.logits), len(BINS) // 2
        return jnp.sum((p[..., middle:] - p[..., middle::-1]) * _POSITIVE_BINS, -1)

    def loss(self, target: jax.Array) -> jax.Array:
        target = jnp.clip(jax.lax.stop_gradient(target), BINS[0], BINS[-1])[..., None]
        padded = np.concatenate([2 * BINS[:1], BINS, 2 * BINS[-1:]])
        below, above = padded[:-2], padded[2:]
        weights = jnp.maximum(0, jnp.minimum((target - below) / (BINS - below), (above - target) / (above - BINS)))
        return optax.softmax_cross_entropy(self.logits, weights)


class Squared(NamedTuple):
    """Squared error in squashed space, summed over the last `event_rank` axes."""

    prediction: jax.Array
    squashing: Squashing
    event_rank: int = 0

    def mean(self) -> jax.Array:
        return self.squashing.invert(self.prediction)

    def loss(self, target: jax.Array) -> jax.Array:
        error = self.prediction - self.squashing.apply(jax.lax.stop_gradient(target).astype(jnp.float32))
        return jnp.sum(error**2, tuple(range(-self.event_rank, 0)))


class Bernoulli(NamedTuple):
    logit: jax.Array

    def mean(self) -> jax.Array:
        return jax.nn.sigmoid(self.logit)

    def loss(self, target: jax.Array) -> jax.Array:
        return optax.sigmoid_binary_cross_entropy(self.logit, target)


class Classes(NamedTuple):
    logits: jax.Array

    def mean(self) -> jax.Array:
        """The most likely class."""
        return self.logits.argmax(-1)

    def loss(self, target: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(self.logits, target)


class Head(nn.Module):
    """Hidden layers and a linear one, whose float32 result `output` wraps."""

    width: int
    layers: int
    style: Style
    size: int
    output: Callable[[jax.Array], Any]
    output_scale: float = 1.0

    @nn.compact
    def __call__(self, features: jax.Array) -> Any:
        x = Mlp(self.width, self.layers, self.style, name="mlp")(features)
        return self.output(Linear(self.size, self.style, self.output_scale, name="out")(x).astype(jnp.float32))


def two_hot_head(width: int, layers: int, style: Style) -> Head:
    return Head(width, layers, style, len(BINS), TwoHot, output_scale=0.0)


def squared_head(width: int, layers: int, style: Style, scale: float) -> Head:
    return Head(width, layers, style, 1, lambda x: Squared(x[..., 0], scaling(scale)))


def bernoulli_head(width: int, layers: int, style: Style) -> Head:
    return Head(width, layers, style, 1, lambda x: Bernoulli(x[..., 0]))
