import jax
import numpy as np
import pytest

from planax.agents.networks.convolution import LAYOUT, convolve


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "padding"),
    [(6, 3, 1, "SAME"), (8, 3, 2, "SAME"), (7, 5, 2, "SAME"), (9, 4, 2, "VALID")],
)
def test_values_and_gradients_are_jaxs(size, kernel, stride, padding):
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(2, size, size + 1, 3)), random.normal(size=(kernel, kernel, 3, 4)) / kernel

    def gradients(function):
        return jax.jit(jax.value_and_grad(lambda x, w: (function(x, w) ** 2).sum(), (0, 1)))(x, weights)

    ours = gradients(lambda x, w: convolve(x, w, (stride,) * 2, padding))
    stock = gradients(lambda x, w: jax.lax.conv_general_dilated(x, w, (stride,) * 2, padding, dimension_numbers=LAYOUT))
    for got, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(stock), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4)
