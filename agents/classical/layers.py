"""The small networks of the classical learners."""

import flax.linen as nn
import jax
import jax.numpy as jnp


def perceptron(inputs: jax.Array, hidden: tuple[int, ...], outputs: int, rank: int | None = None) -> jax.Array:
    """Tanh layers and a linear one on `[N, ...]` inputs, inside a compact module. `rank` limits each weight matrix."""

    def linear(x: jax.Array, width: int) -> jax.Array:
        return nn.Dense(width)(x if rank is None else nn.Dense(rank, use_bias=False)(x))

    x = inputs.reshape(len(inputs), -1)
    for width in hidden:
        x = jnp.tanh(linear(x, width))
    return linear(x, outputs)
