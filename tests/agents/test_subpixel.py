"""Each rewritten convolution is its plain form, in value and in gradient."""

import jax
import numpy as np
import pytest

from planax.agents.networks import subpixel
from planax.agents.networks.convolution import LAYOUT


def same(x, kernel):
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=LAYOUT)


def pooled(x, kernel):
    y = same(x, kernel)
    return y.reshape(len(y), y.shape[1] // 2, 2, y.shape[2] // 2, 2, -1).max((2, 4))


def upsampled(x, kernel):
    return same(x.repeat(2, 1).repeat(2, 2), kernel)


def transposed(x, kernel):
    return jax.lax.conv_transpose(x, kernel.swapaxes(2, 3), (2, 2), "VALID", transpose_kernel=True)


@pytest.mark.parametrize(
    ("fast", "plain", "size", "channels"),
    [
        (subpixel.convolve_and_pool, pooled, 5, 3),
        (subpixel.convolve_and_pool, pooled, 5, 6),
        (subpixel.upsample_and_convolve, upsampled, 5, 3),
        (subpixel.transposed_convolve, transposed, 5, 3),
        (subpixel.transposed_convolve, transposed, 6, 3),
    ],
)
def test_equals_the_plain_form(fast, plain, size, channels):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(2, 4, 6, channels)), random.normal(size=(size, size, channels, 5)) / size

    def run(function):
        y, pull_back = jax.vjp(function, x.astype(np.float32), kernel.astype(np.float32))
        return y, *pull_back(y)

    for got, expected in zip(jax.jit(lambda: run(fast))(), jax.jit(lambda: run(plain))(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
