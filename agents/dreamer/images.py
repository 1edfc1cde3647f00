"""Image encoders and decoders. Images are `[N, H, W, C]` in [0, 1]."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ..networks.convolution import convolve
from ..networks.subpixel import convolve_and_pool, transposed_convolve, upsample_and_convolve
from .layers import BLOCKS, Activation, BlockLinear, Convolution, Linear, Mlp, Style
from .rssm import State

_MULTIPLES = (2, 3, 4, 4)


class PoolingEncoder(nn.Module):
    """DreamerV3's: four times a 5×5 convolution, 2×2 max pooling and the activation."""

    channels: int
    style: Style

    @nn.nowrap
    def check(self, height: int, width: int) -> None:
        if height % 16 or width % 16:
            nearest = "×".join(str(max(16, 16 * round(side / 16))) for side in (height, width))
            raise UsageError(
                f"this encoder takes images whose sides are multiples of 16, not {height}×{width}. Try {nearest}."
            )

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        x = image - 0.5
        for index, multiple in enumerate(_MULTIPLES):
            x = Convolution(multiple * self.channels, 5, convolve_and_pool, self.style, name=f"conv{index}")(x)
            x = Activation(self.style, name=f"norm{index}")(x)
        return x.reshape(len(x), -1)


class UpsamplingDecoder(nn.Module):
    """DreamerV3's: a branch on h and one on z, then four times doubling and a 5×5 convolution."""

    channels: int
    hidden: int
    style: Style

    @nn.compact
    def __call__(self, state: State, shape: tuple[int, ...]) -> jax.Array:
        count, cells, depth = len(state.deter), (shape[0] // 16, shape[1] // 16), _MULTIPLES[-1] * self.channels
        size = cells[0] * cells[1] * depth
        blocks = BlockLinear(size, self.style, name="from_deter")(state.deter.reshape(count, BLOCKS, -1))
        x = jnp.moveaxis(blocks.reshape(count, BLOCKS, *cells, -1), 1, 3).reshape(count, *cells, depth)
        hidden = Mlp(2 * self.hidden, 1, self.style, name="from_stoch")(state.stoch)
        x = x + Linear(size, self.style, name="from_hidden")(hidden).reshape(x.shape)
        for index, width in enumerate([multiple * self.channels for multiple in _MULTIPLES[2::-1]] + [shape[2]]):
            x = Activation(self.style, name=f"norm{index}")(x)
            x = Convolution(width, 5, upsample_and_convolve, self.style, name=f"conv{index}")(x)
        return jax.nn.sigmoid(x.astype(jnp.float32))


class StridedEncoder(nn.Module):
    """PlaNet's and the earlier Dreamers': four unpadded 4×4 convolutions with stride 2."""

    channels: int
    style: Style

    @nn.nowrap
    def check(self, height: int, width: int) -> None:
        if (height, width) != (64, 64):
            raise UsageError(f"this encoder takes images of 64×64, not {height}×{width}. Try --env.size 64.")

    @nn.compact
    def __call__(self, image: jax.Array) -> jax.Array:
        def strided(x: jax.Array, kernel: jax.Array) -> jax.Array:
            return convolve(x, kernel.astype(x.dtype), (2, 2), "VALID")

        x = image - 0.5
        for multiple in 1, 2, 4, 8:
            x = Activation(self.style)(Convolution(multiple * self.channels, 4, strided, self.style)(x))
        return x.reshape(len(x), -1)


class TransposedDecoder(nn.Module):
    """Its mirror: from one pixel to 64×64 by transposed convolutions of 5, 5, 6 and 6."""

    channels: int
    style: Style

    @nn.compact
    def __call__(self, state: State, shape: tuple[int, ...]) -> jax.Array:
        x = Linear(32 * self.channels, self.style)(state.features)[:, None, None]
        for multiple, size in (4, 5), (2, 5), (1, 6):
            x = Activation(self.style)(Convolution(multiple * self.channels, size, transposed_convolve, self.style)(x))
        return Convolution(shape[2], 6, transposed_convolve, self.style)(x).astype(jnp.float32) + 0.5
