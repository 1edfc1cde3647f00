"""The Dreamers' optimisers."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax


def clip_by_tensor_norm(ratio: float, smallest_norm: float = 1e-3) -> optax.GradientTransformation:
    """Adaptive clipping of each whole tensor, where optax's clips each unit: ‖g‖ ≤ ratio·max(smallest, ‖w‖)."""

    def clip(gradient: jax.Array, weight: jax.Array) -> jax.Array:
        limit = ratio * jnp.maximum(smallest_norm, jnp.linalg.vector_norm(weight))
        return gradient / jnp.maximum(1, jnp.linalg.vector_norm(gradient) / limit)

    return optax.stateless(lambda gradients, params: jax.tree.map(clip, gradients, params))


def laprop(learning_rate: float, warmup: int) -> optax.GradientTransformation:
    """Adam with the order turned round: momentum is taken of the normalised gradient (Ziyin et al. 2020)."""
    return optax.chain(
        clip_by_tensor_norm(0.3),
        optax.scale_by_rms(0.999, eps=1e-20, eps_in_sqrt=False, bias_correction=True),
        optax.ema(0.9),
        optax.scale_by_learning_rate(optax.linear_schedule(0, learning_rate, warmup) if warmup else learning_rate),
    )


def separate_adams(
    rates: Mapping[str, float], epsilon: float, max_norm: float, weight_decay: float
) -> optax.GradientTransformation:
    """One clipped Adam for each of `rates`: `actor`, `critic`, and `model` for all other parameters."""

    def adam(rate: float) -> optax.GradientTransformation:
        # The decay is a share of each weight per update, whatever the rate.
        descent = optax.adamw(rate, eps=epsilon, weight_decay=weight_decay / rate)
        return optax.chain(optax.clip_by_global_norm(max_norm), descent)

    def labels(params: Any) -> Any:
        return {name: name if name in rates else "model" for name in params}

    return optax.partition({name: adam(rate) for name, rate in rates.items()}, labels)
