"""The actors' distributions over action vectors, each built from a head's outputs.

A sample is a differentiable function of noise that was drawn beforehand.
"""

import math

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr, ndtri
from jax.scipy.stats import norm


class OneHot:
    """A categorical distribution, with a straight-through gradient."""

    outputs_per_action = 1
    noise = staticmethod(jax.random.gumbel)

    def __init__(self, outputs: jax.Array) -> None:
        self.log_probabilities = jax.nn.log_softmax(outputs)

    def sample(self, noise: jax.Array) -> jax.Array:
        p = jnp.exp(self.log_probabilities)
        one_hot = jax.nn.one_hot((self.log_probabilities + noise).argmax(-1), p.shape[-1])
        return one_hot + (p - jax.lax.stop_gradient(p))

    def mode(self) -> jax.Array:
        return self.sample(jnp.zeros(()))

    def log_prob(self, action: jax.Array) -> jax.Array:
        return jnp.sum(action * self.log_probabilities, -1)

    def entropy(self) -> jax.Array:
        return -self.log_prob(jnp.exp(self.log_probabilities))

    def among(self, legal: jax.Array) -> "OneHot":
        return OneHot(jnp.where(legal, self.log_probabilities, -1e30))


class Normal:
    """DreamerV3's: mean tanh(m) and standard deviation 0.9·σ(s + 2) + 0.1, neither squashed nor truncated."""

    outputs_per_action = 2
    noise = staticmethod(jax.random.normal)

    def __init__(self, outputs: jax.Array) -> None:
        self.mean, self.std = self.moments(*jnp.split(outputs, 2, axis=-1))

    def moments(self, m: jax.Array, s: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.tanh(m), 0.9 * jax.nn.sigmoid(s + 2) + 0.1

    def sample(self, noise: jax.Array) -> jax.Array:
        return self.mean + self.std * noise

    def mode(self) -> jax.Array:
        return self.mean

    def log_prob(self, action: jax.Array) -> jax.Array:
        return norm.logpdf(action, self.mean, self.std).sum(-1)

    def entropy(self) -> jax.Array:
        return jnp.sum(jnp.log(self.std) + 0.5 * math.log(2 * math.pi * math.e), -1)


class TanhNormal(Normal):
    """The first Dreamer's: tanh of a normal that starts wide. `entropy` is that of the normal."""

    def moments(self, m: jax.Array, s: jax.Array) -> tuple[jax.Array, jax.Array]:
        return 5 * jnp.tanh(m / 5), jax.nn.softplus(s + math.log(math.expm1(5))) + 1e-4

    def sample(self, noise: jax.Array) -> jax.Array:
        return jnp.tanh(super().sample(noise))

    def mode(self) -> jax.Array:
        return jnp.tanh(self.mean)

    def log_prob(self, action: jax.Array) -> jax.Array:
        action = jnp.clip(action, -1 + 1e-6, 1 - 1e-6)
        return super().log_prob(jnp.arctanh(action)) - jnp.log1p(-(action**2)).sum(-1)


class TruncatedNormal(Normal):
    """DreamerV2's: a normal cut to [−1, 1]."""

    def moments(self, m: jax.Array, s: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jnp.tanh(m), 2 * jax.nn.sigmoid(s / 2) + 0.1

    def sample(self, noise: jax.Array) -> jax.Array:
        low, _, mass = self._cut()
        return super().sample(ndtri(jnp.clip(ndtr(low) + ndtr(noise) * mass, 1e-6, 1 - 1e-6)))

    def log_prob(self, action: jax.Array) -> jax.Array:
        return super().log_prob(action) - jnp.log(self._cut()[2]).sum(-1)

    def entropy(self) -> jax.Array:
        low, high, mass = self._cut()
        return super().entropy() + jnp.sum(
            jnp.log(mass) + (low * norm.pdf(low) - high * norm.pdf(high)) / (2 * mass), -1
        )

    def _cut(self) -> tuple[jax.Array, jax.Array, jax.Array]:
        low, high = (-1 - self.mean) / self.std, (1 - self.mean) / self.std
        return low, high, ndtr(high) - ndtr(low)
