"""Convolution with gradients that are fast on a CPU too."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

LAYOUT = ("NHWC", "HWIO", "NHWC")


def convolve(x: jax.Array, kernel: jax.Array, strides: Any = (1, 1), padding: Any = "SAME") -> jax.Array:
    """`[B, H, W, in]` by `[h, w, in, out]`."""
    if isinstance(padding, str):
        padding = jax.lax.padtype_to_pads(x.shape[1:3], kernel.shape[:2], strides, padding)
    function = _with_plain_gradients if jax.default_backend() == "cpu" else _plain
    return function(x, kernel, tuple(strides), tuple(map(tuple, padding)))


def _plain(x: jax.Array, kernel: jax.Array, strides: Any, padding: Any, **dilations: Any) -> jax.Array:
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, dimension_numbers=LAYOUT, **dilations)


# JAX states the gradients as convolutions in other layouts. Inside a loop, XLA runs those 20 times slower on a CPU.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _with_plain_gradients(x: jax.Array, kernel: jax.Array, strides: Any, padding: Any) -> jax.Array:
    return _plain(x, kernel, strides, padding)


def _forward(x: jax.Array, kernel: jax.Array, strides: Any, padding: Any) -> tuple[jax.Array, Any]:
    return _plain(x, kernel, strides, padding), (x, kernel)


def _backward(strides: Any, padding: Any, saved: Any, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    sizes = list(zip(x.shape[1:3], kernel.shape[:2], dy.shape[1:3], strides, padding, strict=True))
    around_dy = [(k - 1 - low, size + low - (out - 1) * stride - 1) for size, k, out, stride, (low, _) in sizes]
    dx = _plain(dy, jnp.flip(kernel, (0, 1)).swapaxes(2, 3), (1, 1), around_dy, lhs_dilation=strides)

    # With the batch as the channels. The barrier keeps XLA from folding the transposes back in.
    x, dy = jax.lax.optimization_barrier((x.transpose(3, 1, 2, 0), dy.transpose(1, 2, 0, 3)))
    dkernel = _plain(x, dy, (1, 1), padding, rhs_dilation=strides)[:, : kernel.shape[0], : kernel.shape[1]]
    return dx, dkernel.transpose(1, 2, 0, 3)


_with_plain_gradients.defvjp(_forward, _backward)
