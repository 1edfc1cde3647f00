"""Convolutions next to a change of resolution, computed at the lower one with four times the channels.

Each gives the same function as the plain form that its docstring names. A *phase* is a pixel's place in its
2×2 cell. Kernels are `[h, w, in, out]`.
"""

import jax
import jax.numpy as jnp
import numpy as np

from .convolution import convolve

# Tap k of a 5-tap kernel, at output phase p, reads phase (p + k) % 2 of the cell (p + k) // 2 of three.
_PHASE, _TAP = np.indices((2, 5))
_READS = np.eye(6, dtype=np.float32)[_PHASE + _TAP].reshape(2, 5, 3, 2)  # [output phase, tap, cell, input phase]


def upsample_and_convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Doubles each pixel, then applies a 5×5 kernel with same padding."""
    reads = _READS.sum(-1)  # both phases of a doubled pixel hold the same value
    merged = jnp.einsum("pky,qlx,klio->yxipqo", reads, reads, kernel, precision="highest")
    return _spread(_aligned_convolve(x, merged.reshape(3, 3, x.shape[-1], -1)))


def convolve_and_pool(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Applies a 5×5 kernel with same padding, then takes the maximum of each 2×2 cell."""
    batch, height, width, channels = x.shape
    cells = height // 2, width // 2
    if channels > 4:  # enough to fill a matrix unit as it is
        y = convolve(x, kernel.astype(x.dtype))
        return y.reshape(batch, cells[0], 2, cells[1], 2, -1).max((2, 4))
    x = x.reshape(batch, cells[0], 2, cells[1], 2, channels).swapaxes(2, 3).reshape(batch, *cells, -1)
    merged = jnp.einsum("pkya,qlxb,klio->yxabipqo", _READS, _READS, kernel, precision="highest")
    return _aligned_convolve(x, merged.reshape(3, 3, 4 * channels, -1)).reshape(batch, *cells, 4, -1).max(3)


def transposed_convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """The transpose of an unpadded convolution with stride 2: a side of n becomes 2(n − 1) + the kernel's."""
    size, _, inputs, outputs = kernel.shape
    taps = -(-size // 2)
    kernel = jnp.pad(kernel, ((0, size % 2), (0, size % 2), (0, 0), (0, 0)))
    kernel = jnp.flip(kernel.reshape(taps, 2, taps, 2, inputs, outputs), (0, 2)).transpose(0, 2, 4, 1, 3, 5)
    y = _spread(convolve(x, kernel.reshape(taps, taps, inputs, -1).astype(x.dtype), padding=[(taps - 1,) * 2] * 2))
    return y[:, : 2 * (x.shape[1] - 1) + size, : 2 * (x.shape[2] - 1) + size]


def _spread(y: jax.Array) -> jax.Array:
    """Moves the four phases from the channels into the image."""
    batch, height, width, _ = y.shape
    return y.reshape(batch, height, width, 2, 2, -1).swapaxes(2, 3).reshape(batch, 2 * height, 2 * width, -1)


def _aligned_convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Pads channels to a multiple of 8, which an accelerator's matrix units need."""
    multiple = 1 if jax.default_backend() == "cpu" else 8
    more_in, more_out = ((0, -size % multiple) for size in kernel.shape[2:])
    x = jnp.pad(x, ((0, 0), (0, 0), (0, 0), more_in))
    return convolve(x, jnp.pad(kernel.astype(x.dtype), ((0, 0), (0, 0), more_in, more_out)))[..., : kernel.shape[3]]
