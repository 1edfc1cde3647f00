"""Temporal-difference errors along one window of steps. Callers vmap."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import rlax
from dm_env import TimeStep

from ...envs.protocols import LAST


def double(online: jax.Array, target: jax.Array) -> jax.Array:
    """The target network's value of the online network's best action (van Hasselt et al. 2016)."""
    return jnp.take_along_axis(target, online.argmax(-1, keepdims=True), -1)[..., 0]


def highest(online: jax.Array, target: jax.Array) -> jax.Array:
    return target.max(-1)


@dataclasses.dataclass(frozen=True)
class NStepErrors:
    """h(r₁ + γ r₂ + … + γⁿ h⁻¹(vₙ)) − Q. A termination drops v. A time limit shortens the sum and keeps v."""

    td_steps: int
    discount: float
    bootstrap: Callable[[jax.Array, jax.Array], jax.Array]
    rescaling: rlax.TxPair

    def __call__(self, timestep: TimeStep, taken: jax.Array, values: jax.Array) -> jax.Array:
        """`[T − n]` errors from the `[T]` Q values of the actions taken and of the bootstrap. They are 0 at LAST."""
        goes_on = timestep.step_type != LAST
        discounts, following = self.discount * timestep.discount[1:], self.rescaling.apply_inv(values[1:])
        returns = rlax.n_step_bootstrapped_returns(
            timestep.reward[1:], discounts, following, self.td_steps, goes_on[1:].astype(jnp.float32), True
        )
        return jnp.where(goes_on[:-1], self.rescaling.apply(returns) - taken[:-1], 0)[: len(taken) - self.td_steps]


def sequence_priority(errors: jax.Array) -> jax.Array:
    """0.9 max |δ| + 0.1 mean |δ|, over the last axis."""
    return 0.9 * jnp.abs(errors).max(-1) + 0.1 * jnp.abs(errors).mean(-1)
