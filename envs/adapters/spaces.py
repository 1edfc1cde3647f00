"""Gymnasium's spaces as dm-env specs, and observations to match."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs
from gymnasium import spaces

from ..errors import UsageError
from ..protocols import ObservationSpec


def narrow(dtype: Any) -> np.dtype:
    """The 32-bit type that JAX gives to a 64-bit one."""
    wide = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}
    return np.dtype(wide.get(np.dtype(dtype), dtype))


def narrow_spec(shape: tuple[int, ...], dtype: Any, low: Any = -np.inf, high: Any = np.inf) -> specs.Array:
    """Floats keep finite bounds, which tile coding reads. Equal ones become one number, to keep `config.json` short."""
    dtype, bounds = narrow(dtype), (np.asarray(low, float), np.asarray(high, float))
    # For no bounds at all, envpool gives the least positive number and the largest.
    if dtype.kind != "f" or not all((abs(bound) < np.finfo(dtype).max).all() for bound in bounds):
        return specs.Array(shape, dtype)
    return specs.BoundedArray(shape, dtype, *(bound.max() if bound.min() == bound.max() else bound for bound in bounds))


def is_channels_first(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    return len(shape) == 3 and dtype == np.uint8 and shape[0] < min(shape[1:])


def flatten(nested: Mapping[str, Any]) -> dict[str, Any]:
    """One level of keys for a nested dictionary, joined with dots."""
    flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value).items()}
        else:
            flat[key] = value
    return flat


def action_spec(space: spaces.Space) -> specs.Array:
    if isinstance(space, spaces.Discrete):
        return specs.DiscreteArray(int(space.n))
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return specs.BoundedArray(space.shape, np.float32, space.low, space.high)
    raise UsageError(f"the action space {space} is not supported: use Discrete, or a Box of floats.")


def observation_spec(space: spaces.Space) -> ObservationSpec:
    if isinstance(space, spaces.Dict):
        return {key: _array_spec(item) for key, item in flatten(space).items()}
    return _array_spec(space)


def nested_specs(space: spaces.Space) -> Any:
    """A spec for each array of a space, nested as its observations are."""
    if isinstance(space, spaces.Dict):
        return {key: nested_specs(item) for key, item in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(nested_specs, space))
    return _array_spec(space)


def _array_spec(space: spaces.Space) -> specs.Array:
    if isinstance(space, spaces.Discrete) and space.start == 0:
        return specs.DiscreteArray(int(space.n))
    if space.shape is None:
        raise UsageError(f"the observation space {space} is not supported: use arrays, or a Dict of them.")
    bounds = (space.low, space.high) if isinstance(space, spaces.Box) else ()
    return narrow_spec(space.shape, space.dtype, *bounds)
