"""An environment's specs as JSON, so that a policy loads without its environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs

from ...envs.protocols import Specs


def specs_to_json(described: Specs) -> dict[str, Any]:
    observation = described.observation
    if isinstance(observation, Mapping):
        stored = {"entries": {key: _to_json(spec) for key, spec in observation.items()}}
    else:
        stored = _to_json(observation)
    plain = {name: value for name, value in vars(described).items() if name != "simulator"}
    return plain | {"observation": stored, "action": _to_json(described.action)}


def specs_from_json(stored: dict[str, Any]) -> Specs:
    entries = stored["observation"].get("entries")
    if entries is None:
        observation = _from_json(stored["observation"])
    else:
        observation = {key: _from_json(spec) for key, spec in entries.items()}
    return Specs(**stored | {"observation": observation, "action": _from_json(stored["action"])})


def same_specs(stored: dict[str, Any], described: Specs) -> bool:
    """Also true if `stored` lacks the observation's bounds, which the adapters once dropped."""
    bounded, bare = specs_to_json(described), specs_to_json(described)
    for spec in bare["observation"].get("entries", {"": bare["observation"]}).values():
        spec.pop("minimum", None)
        spec.pop("maximum", None)
    return stored in (bounded, bare)


def _to_json(spec: specs.Array) -> dict[str, Any]:
    if isinstance(spec, specs.DiscreteArray):
        return {"num_values": int(spec.num_values), "dtype": spec.dtype.name}
    stored: dict[str, Any] = {"shape": list(spec.shape), "dtype": spec.dtype.name}
    if isinstance(spec, specs.BoundedArray):  # as text, because JSON has no infinity
        stored |= {"minimum": spec.minimum.astype(float).astype(str).tolist()}
        stored |= {"maximum": spec.maximum.astype(float).astype(str).tolist()}
    return stored


def _from_json(stored: dict[str, Any]) -> specs.Array:
    if "num_values" in stored:
        return specs.DiscreteArray(**stored)
    if "minimum" in stored:
        minimum, maximum = (np.array(stored[bound], float) for bound in ("minimum", "maximum"))
        return specs.BoundedArray(stored["shape"], stored["dtype"], minimum, maximum)
    return specs.Array(**stored)
