"""Residual towers and heads: convolutional on `[B, H, W, C]` planes, dense on `[B, C]` vectors."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from .convolution import convolve


class Conv(nn.Module):
    width: int
    stride: int
    kernel_init: Any = nn.initializers.lecun_normal()
    bias_init: Any = nn.initializers.zeros
    size: int = 3
    padding: str = "SAME"

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (self.size, self.size, x.shape[-1], self.width))
        kernel = kernel.astype(x.dtype)
        bias = self.param("bias", self.bias_init, (self.width,)).astype(x.dtype)
        return convolve(x, kernel, (self.stride, self.stride), self.padding) + bias


def layer(x: jax.Array, width: int, stride: int = 1, **options: Any) -> jax.Array:
    """A 3×3 convolution or a dense layer, in the type of `x`."""
    return (Conv(width, stride, **options) if x.ndim == 4 else nn.Dense(width, dtype=x.dtype, **options))(x)


def stem(x: jax.Array, width: int, stride: int = 1) -> jax.Array:
    """A first layer. With biases of zero, the normalisation after it would erase the input's size."""
    return layer(x, width, stride, bias_init=nn.initializers.normal(0.1))


def normalise(x: jax.Array) -> jax.Array:
    """Layer normalisation and ReLU, in the type of `x`."""
    # XLA makes one GPU kernel of the two-pass variance, and three of the fast one.
    return nn.relu(nn.LayerNorm(dtype=x.dtype, use_fast_variance=jax.default_backend() == "cpu")(x))


class Blocks(nn.Module):
    """Pre-activation residual blocks of two layers. Layer normalisation makes acting and learning agree."""

    count: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for _ in range(self.count):
            change = x
            for _ in range(2):
                change = layer(normalise(change), x.shape[-1])
            x = x + change
        return x


class Downsample(nn.Module):
    """MuZero's reduction of a frame by 16, such as from 96×96 to 6×6. The paper's `blocks` are (2, 3, 3)."""

    width: int
    blocks: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = Blocks(self.blocks[0])(stem(x, max(1, self.width // 2), stride=2))
        x = Blocks(self.blocks[1])(layer(nn.relu(x), self.width, stride=2))
        x = Blocks(self.blocks[2])(_halve(x))
        return _halve(x)


def _halve(x: jax.Array) -> jax.Array:
    """2×2 average pooling, as a reshape because its gradient is then a broadcast."""
    x = jnp.pad(x, ((0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)))
    batch, height, width, channels = x.shape
    return x.reshape(batch, height // 2, 2, width // 2, 2, channels).mean((2, 4))


def flatten_planes(x: jax.Array) -> jax.Array:
    """Planes as a vector, cut to 16 channels first. A vector stays as it is."""
    if x.ndim != 4:
        return x
    return normalise(nn.Dense(16, dtype=x.dtype)(x)).reshape(len(x), -1)


class Head(nn.Module):
    """Float32 logits that start at zero, through one hidden layer."""

    hidden: int
    outputs: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.relu(layer(flatten_planes(x), self.hidden))
        return layer(x, self.outputs, kernel_init=nn.initializers.zeros).astype(jnp.float32)
