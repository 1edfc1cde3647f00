"""The latent parts: the stochastic half of the state, and the KL terms that train it.

`stats` are a distribution's flat float32 parameters. Noise is an argument, so that a scan draws none.
"""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp


@dataclasses.dataclass(frozen=True)
class CategoricalLatent:
    """`count` one-hot variables, with straight-through gradients and a share `unimix` of the uniform."""

    count: int
    classes: int
    unimix: float

    @property
    def size(self) -> int:
        return self.count * self.classes

    @property
    def num_stats(self) -> int:
        return self.size

    def noise(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.gumbel(key, (*shape, self.count, self.classes))

    def sample(self, stats: jax.Array, noise: jax.Array) -> jax.Array:
        probabilities = self._probabilities(stats)
        one_hot = jax.nn.one_hot((jnp.log(probabilities) + noise).argmax(-1), self.classes)
        return (one_hot + (probabilities - jax.lax.stop_gradient(probabilities))).reshape(stats.shape)

    def kl(self, stats: jax.Array, other: jax.Array) -> jax.Array:
        p, q = self._probabilities(stats), self._probabilities(other)
        return jnp.sum(p * (jnp.log(p) - jnp.log(q)), (-2, -1))

    def pack(self, sample: jax.Array) -> jax.Array:
        """For replay: a byte for each variable."""
        return sample.reshape(*sample.shape[:-1], self.count, self.classes).argmax(-1).astype(jnp.uint8)

    def unpack(self, packed: jax.Array) -> jax.Array:
        return jax.nn.one_hot(packed, self.classes).reshape(*packed.shape[:-1], self.size)

    def _probabilities(self, stats: jax.Array) -> jax.Array:
        exact = jax.nn.softmax(stats.reshape(*stats.shape[:-1], self.count, self.classes))
        return (1 - self.unimix) * exact + max(self.unimix / self.classes, 1e-20)


@dataclasses.dataclass(frozen=True)
class GaussianLatent:
    """A diagonal normal whose standard deviation is softplus + 0.1."""

    size: int

    @property
    def num_stats(self) -> int:
        return 2 * self.size

    def noise(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        return jax.random.normal(key, (*shape, self.size))

    def sample(self, stats: jax.Array, noise: jax.Array) -> jax.Array:
        mean, std = self._moments(stats)
        return mean + std * noise

    def kl(self, stats: jax.Array, other: jax.Array) -> jax.Array:
        (mean, std), (other_mean, other_std) = self._moments(stats), self._moments(other)
        return jnp.sum(jnp.log(other_std / std) + (std**2 + (mean - other_mean) ** 2) / (2 * other_std**2) - 0.5, -1)

    def pack(self, sample: jax.Array) -> jax.Array:
        return sample

    def unpack(self, packed: jax.Array) -> jax.Array:
        return packed

    def _moments(self, stats: jax.Array) -> tuple[jax.Array, jax.Array]:
        return stats[..., : self.size], jax.nn.softplus(stats[..., self.size :]) + 0.1


Latent = CategoricalLatent | GaussianLatent


@dataclasses.dataclass(frozen=True)
class FloorEachStep:
    """Free nats that apply to each time step."""

    nats: float

    def __call__(self, kl: jax.Array) -> jax.Array:
        return jnp.maximum(kl, self.nats)


@dataclasses.dataclass(frozen=True)
class FloorOnAverage:
    """Free nats that apply to the batch's mean."""

    nats: float

    def __call__(self, kl: jax.Array) -> jax.Array:
        return jnp.maximum(kl.mean(), self.nats)


def kl_losses(latent: Latent, floor: Any, posterior: jax.Array, prior: jax.Array) -> dict[str, jax.Array]:
    """One KL as two terms, each training one side. Unequal weights balance it; equal ones give the plain KL."""
    return {
        "dynamics": floor(latent.kl(jax.lax.stop_gradient(posterior), prior)),
        "representation": floor(latent.kl(posterior, jax.lax.stop_gradient(prior))),
    }
