"""From a dictionary of observations to an embedding, and from a state back to each entry."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ..networks.inputs import as_floats, is_image
from .layers import Linear, Mlp
from .outputs import Classes, Squared, Squashing, scaling
from .rssm import State


def split_specs(inputs: Any) -> tuple[dict[str, specs.Array], dict[str, specs.Array]]:
    """The images, which are three-dimensional arrays of bytes, and the rest."""
    images = {key: spec for key, spec in inputs.items() if is_image(spec) and spec.dtype == np.uint8}
    return images, {key: spec for key, spec in inputs.items() if key not in images}


class Encoder(nn.Module):
    """The vector part, then the image part, for a flat batch. Several images are stacked as channels."""

    inputs: Any
    mlp: Mlp
    cnn: nn.Module
    squashing: Squashing
    dtype: Any

    def __call__(self, observation: dict[str, jax.Array]) -> jax.Array:
        def vector(key: str, spec: specs.Array) -> jax.Array:
            x = as_floats(observation[key], spec, jnp.float32)
            x = x if isinstance(spec, specs.DiscreteArray) else self.squashing.apply(x)
            return x.reshape(len(x), -1).astype(self.dtype)

        def image(key: str, spec: specs.Array) -> jax.Array:
            return as_floats(observation[key], spec, self.dtype)

        images, vectors = split_specs(self.inputs)
        groups = (self.mlp, vector, vectors), (self.cnn, image, images)
        parts = [
            net(jnp.concatenate([read(*item) for item in group.items()], -1)) for net, read, group in groups if group
        ]
        return jnp.concatenate(parts, -1)


class Decoder(nn.Module):
    """An output for each entry of the observation, for a flat batch of states."""

    inputs: Any
    mlp: Mlp
    cnn: nn.Module
    squashing: Squashing

    @nn.compact
    def __call__(self, state: State) -> dict[str, Any]:
        images, vectors = split_specs(self.inputs)
        outputs: dict[str, Any] = {}
        hidden = self.mlp(state.features) if vectors else state.features
        for index, (key, spec) in enumerate(vectors.items()):
            discrete = isinstance(spec, specs.DiscreteArray)
            size = spec.num_values if discrete else math.prod(spec.shape)
            x = Linear(size, self.mlp.style, name=f"out{index}")(hidden).astype(jnp.float32)
            outputs[key] = (
                Classes(x) if discrete else Squared(x.reshape(-1, *spec.shape), self.squashing, len(spec.shape))
            )
        if images:
            ends = np.cumsum([spec.shape[2] for spec in images.values()])
            stacked = self.cnn(state, (*next(iter(images.values())).shape[:2], int(ends[-1])))
            for key, image in zip(images, jnp.split(stacked, ends[:-1], axis=-1), strict=True):
                outputs[key] = Squared(image, scaling(1 / 255), 3)
        return outputs
