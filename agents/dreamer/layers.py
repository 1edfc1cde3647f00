"""Dreamer's layers. They compute in the type of their input, from float32 parameters."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from .deferred import tap

BLOCKS = 8


def fan_in_normal(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """A unit normal cut at ±2, times 1.1368/√fan_in. A block layer's fan-in is its whole input."""
    return jax.random.truncated_normal(key, -2, 2, shape) * 1.1368 / math.sqrt(math.prod(shape[:-1]))


@dataclasses.dataclass(frozen=True)
class Style:
    """What follows a hidden layer, and how kernels start."""

    activation: Callable[[jax.Array], jax.Array]
    normalised: bool
    init: Callable[..., jax.Array]


RMS_SILU = Style(nn.silu, True, fan_in_normal)
PLAIN_ELU = Style(nn.elu, False, nn.initializers.glorot_uniform())
PLAIN_RELU = Style(nn.relu, False, nn.initializers.glorot_uniform())


class Linear(nn.Module):
    width: int
    style: Style
    output_scale: float = 1.0

    @nn.compact
    def __call__(self, x: jax.Array, leading: int = 0) -> jax.Array:
        """With `leading`, x is only the end of the input, and `of_leading` adds the part of its first entries."""
        shape = leading + x.shape[-1], self.width
        kernel = self.param("kernel", lambda key: self.output_scale * self.style.init(key, shape))
        bias = self.param("bias", nn.initializers.zeros, (self.width,))
        return tap(self, x, x @ kernel[leading:].astype(x.dtype) + bias.astype(x.dtype), biased=True)

    def of_leading(self, x: jax.Array) -> jax.Array:
        kernel = self.get_variable("params", "kernel")[: x.shape[-1]]
        return tap(self, x, x @ kernel.astype(x.dtype), biased=False)


class BlockLinear(nn.Module):
    """Maps each of `[..., BLOCKS, n]` inputs to its own `width / BLOCKS` outputs."""

    width: int
    style: Style

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.style.init, (BLOCKS, x.shape[-1], self.width // BLOCKS))
        bias = self.param("bias", nn.initializers.zeros, (self.width,)).reshape(BLOCKS, -1)
        y = jnp.einsum("...gi,gio->...go", x, kernel.astype(x.dtype)) + bias.astype(x.dtype)
        return tap(self, x, y, biased=True)


class Convolution(nn.Module):
    """A square kernel and a bias, applied by `operation(x, kernel)`."""

    width: int
    size: int
    operation: Callable[[jax.Array, jax.Array], jax.Array]
    style: Style

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.style.init, (self.size, self.size, x.shape[-1], self.width))
        return self.operation(x, kernel) + self.param("bias", nn.initializers.zeros, (self.width,)).astype(x.dtype)


class Activation(nn.Module):
    """The style's activation, after RMS normalisation of the last axis in float32 if it has that."""

    style: Style

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.style.normalised:
            precise = x.astype(jnp.float32)
            scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
            # With the scale last, XLA makes this one GPU kernel.
            x = (precise * jax.lax.rsqrt(jnp.mean(precise**2, -1, keepdims=True) + 1e-4) * scale).astype(x.dtype)
        return self.style.activation(x)


class Mlp(nn.Module):
    width: int
    layers: int
    style: Style

    @nn.compact
    def __call__(self, x: jax.Array) -> Any:
        for index in range(self.layers):
            x = Linear(self.width, self.style, name=f"linear{index}")(x)
            x = Activation(self.style, name=f"norm{index}")(x)
        return x
