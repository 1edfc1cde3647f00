"""Observations as network inputs."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ...envs.errors import UsageError
from ...envs.protocols import LEGAL_ACTIONS, SIMULATOR_STATE, TO_PLAY


def senses(observation: Any) -> dict[str, Any]:
    """The entries of an observation, or of its spec, that a network reads, in the order of their keys."""
    if not isinstance(observation, Mapping):
        return {"observation": observation}
    keys = sorted(set(observation) - {LEGAL_ACTIONS, SIMULATOR_STATE, TO_PLAY})
    if not keys:
        raise UsageError(f"the observation has nothing for a network to read: its only keys are {sorted(observation)}.")
    return {key: observation[key] for key in keys}


def is_image(spec: specs.Array) -> bool:
    return len(spec.shape) == 3


def as_floats(array: jax.Array, spec: specs.Array, dtype: Any) -> jax.Array:
    """Discrete values one-hot, images of bytes in [0, 1], and anything else as it is."""
    if isinstance(spec, specs.DiscreteArray):
        return jax.nn.one_hot(array, spec.num_values, dtype=dtype)
    if is_image(spec) and spec.dtype == np.uint8:
        return array.astype(dtype) / 255
    return jnp.asarray(array, dtype)
