"""The model that shooting plans in, and the true simulator as one."""

import dataclasses
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from ..envs.protocols import LAST, Env


class Model(Protocol):
    def step(self, params: Any, key: jax.Array, latent: Any, action: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
        """The next latent, the `[B]` reward and the `[B]` discount with gamma in it, for a batch of B."""
        ...


@dataclasses.dataclass(frozen=True)
class Simulator:
    """An `Env` as a `Model`, whose latent is a batch of its states. Nothing counts after an episode's end."""

    env: Env
    discount: float = 1.0

    def step(self, params: Any, key: jax.Array, latent: Any, action: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
        latent, timestep = jax.vmap(self.env.step)(latent, jax.random.split(key, len(action)), action)
        return latent, timestep.reward, jnp.where(timestep.step_type == LAST, 0, self.discount)
