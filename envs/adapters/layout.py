"""Other libraries' nested observations as planax's: an array, or a flat dictionary of arrays."""

import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from dm_env import specs

from ..errors import UsageError
from ..protocols import LEGAL_ACTIONS, ObservationSpec
from .spaces import is_channels_first, narrow_spec

MASK_KEYS = (LEGAL_ACTIONS, "action_mask")


class Layout:
    """Built from specs nested in dictionaries and tuples. Converts NumPy or JAX observations of that form.

    Nested keys are joined with dots, 64-bit types narrowed, and an action mask becomes `legal_actions`.
    """

    def __init__(self, nested: Any, action: specs.Array) -> None:
        self._entries: dict[str, tuple[tuple[Any, ...], specs.Array]] = {}
        for path, spec in _walk(nested):
            name = ".".join(map(str, path))
            name = LEGAL_ACTIONS if name in MASK_KEYS else name
            if name in self._entries:
                raise UsageError(f"two entries of the observation would both be called {name!r}.")
            if name == LEGAL_ACTIONS and spec.shape != (getattr(action, "num_values", None),):
                raise UsageError(f"the action mask has shape {spec.shape}. It needs one entry per discrete action.")
            self._entries[name] = path, spec
        self._specs = {name: _converted(name, spec) for name, (_, spec) in self._entries.items()}
        self.spec: ObservationSpec = self._specs.get("", self._specs)

    def __call__(self, observation: Any, ended: Any = False, numpy: Any = np) -> Any:
        flat = {}
        for name, (path, given) in self._entries.items():
            array = numpy.asarray(functools.reduce(operator.getitem, path, observation), self._specs[name].dtype)
            if array.shape != given.shape:
                raise UsageError(
                    f"{name or 'the observation'} has shape {array.shape}, and was declared as {given.shape}."
                )
            if name == LEGAL_ACTIONS:  # agents still act on LAST, and a search needs some action to choose
                array = array | (ended & ~array.any())
            flat[name] = array if array.shape == self._specs[name].shape else numpy.moveaxis(array, 0, -1)
        return flat.get("", flat)


def _walk(nested: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], specs.Array]]:
    if isinstance(nested, Mapping | tuple | list):
        for key, item in nested.items() if isinstance(nested, Mapping) else enumerate(nested):
            yield from _walk(item, (*path, key))
    elif isinstance(nested, specs.Array) and nested.dtype.kind in "biuf":
        yield path, nested
    else:
        raise UsageError(f"the observation {nested} is not supported: use arrays of numbers.")


def _converted(name: str, spec: specs.Array) -> specs.Array:
    if name == LEGAL_ACTIONS:
        return specs.Array(spec.shape, bool)
    if isinstance(spec, specs.DiscreteArray):
        return specs.DiscreteArray(spec.num_values)
    shape = (*spec.shape[1:], spec.shape[0]) if is_channels_first(spec.shape, spec.dtype) else spec.shape
    bounds = (spec.minimum, spec.maximum) if isinstance(spec, specs.BoundedArray) else ()
    return narrow_spec(shape, spec.dtype, *bounds)
