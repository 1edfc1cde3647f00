"""Discounted returns with no loop over time, which on an accelerator would launch kernels at every step."""

from typing import Any

import jax
import jax.numpy as jnp


def suffix_returns(rewards: jax.Array, discounts: jax.Array) -> jax.Array:
    """Gₜ = rₜ + γₜ Gₜ₊₁ along the last axis, with 0 past the end, by composing the maps in doubling spans."""

    def ahead(array: jax.Array, span: int) -> jax.Array:
        return jnp.pad(array[..., span:], [(0, 0)] * (array.ndim - 1) + [(0, span)])

    span = 1
    while span < rewards.shape[-1]:
        rewards, discounts = rewards + discounts * ahead(rewards, span), discounts * ahead(discounts, span)
        span *= 2
    return rewards


def lambda_returns(rewards: jax.Array, discounts: jax.Array, values: jax.Array, lambdas: Any) -> jax.Array:
    """Rₜ = rₜ₊₁ + γₜ₊₁((1 − λₜ₊₁) vₜ₊₁ + λₜ₊₁ Rₜ₊₁), ending in the last value: `[T, B]` from `[T + 1, B]`."""
    lambdas = jnp.broadcast_to(lambdas, rewards.shape).at[-1].set(0)
    own = rewards + discounts * (1 - lambdas) * values
    return suffix_returns(own[1:].T, (discounts * lambdas)[1:].T).T
