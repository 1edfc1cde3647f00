"""The exploration parts: each gives the chance of a random action for `[B]` environments."""

import dataclasses

import jax
import jax.numpy as jnp

GOLDEN = 2654435769  # 2³² over the golden ratio


@dataclasses.dataclass(frozen=True)
class PerActor:
    """ε^(1 + spread × u), with u spread evenly over [0, 1) by the environment's index, however many there are."""

    epsilon: float
    spread: float

    def __call__(self, env_index: jax.Array, updates: jax.Array) -> jax.Array:
        place = (env_index.astype(jnp.uint32) * jnp.uint32(GOLDEN)).astype(jnp.float32) / 2.0**32
        return self.epsilon ** (1 + self.spread * place)


@dataclasses.dataclass(frozen=True)
class Annealed:
    """From 1 down to ε, in a straight line."""

    epsilon: float
    updates: int

    def __call__(self, env_index: jax.Array, updates: jax.Array) -> jax.Array:
        return jnp.full(len(env_index), 1 - (1 - self.epsilon) * jnp.minimum(updates / self.updates, 1))
