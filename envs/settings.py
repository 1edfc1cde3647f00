"""Frozen settings whose fields know their meaning and their valid range."""

import dataclasses
import math
import operator
import typing
from typing import Any, Literal, Self, TypeVar

from .errors import UsageError

T = TypeVar("T")

_BOUNDS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le}


def setting(
    default: T, meaning: str, *, at_least: float | None = None, above: float | None = None, at_most: float | None = None
) -> T:
    """Declares a field of a `Settings` class. Bounds apply to a number, or to each number of a tuple."""
    limits = zip(_BOUNDS, (at_least, above, at_most), strict=True)
    bounds = {relation: limit for relation, limit in limits if limit is not None}
    return dataclasses.field(default=default, metadata={"meaning": meaning, "bounds": bounds})


def redefault(owner: Any, name: str, default: T) -> T:
    """Declares again a field of the settings class `owner`, with another default."""
    return dataclasses.field(default=default, metadata=owner.__dataclass_fields__[name].metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base class that refuses an impossible value at construction, naming the field."""

    def __post_init__(self) -> None:
        types = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            value, kind = getattr(self, field.name), types[field.name]
            if typing.get_origin(kind) is Literal and value not in typing.get_args(kind):
                choices = ", ".join(typing.get_args(kind))
                raise UsageError(f"{field.name} must be one of {choices}, not {value!r}.")
            for item in value if isinstance(value, tuple) else (value,):
                _check_range(field, item)

    def resolved(self) -> Self:
        """With the defaults that depend on other fields filled in, as a run stores them."""
        return self


def _check_range(field: dataclasses.Field[Any], value: Any) -> None:
    if not isinstance(value, int | float):
        return
    if not math.isfinite(value):
        raise UsageError(f"{field.name} must be finite, not {value}.")
    for relation, limit in field.metadata.get("bounds", {}).items():
        if not _BOUNDS[relation](value, limit):
            raise UsageError(f"{field.name} must be {relation} {limit}, not {value}.")
