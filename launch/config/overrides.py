"""Changing settings by dotted name, from text, JSON or Python values."""

import dataclasses
import numbers
import re
import reprlib
import typing
from collections.abc import Mapping
from typing import Any, Literal

from ...envs.errors import UsageError, unknown

Groups = dict[str, Any]
"""A settings dataclass for each prefix: `agent`, `env`, `loop` and `replay`."""

_WORDS = dict.fromkeys(["true", "yes", "on", "1"], True) | dict.fromkeys(["false", "no", "off", "0"], False)
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def flatten(groups: Groups) -> dict[str, Any]:
    return {
        f"{prefix}.{field.name}": getattr(settings, field.name)
        for prefix, settings in groups.items()
        for field in dataclasses.fields(settings)
    }


def override(groups: Groups, values: Mapping[str, Any]) -> Groups:
    """The groups with `values` put in, such as `{"agent.simulations": "50"}`."""
    known = flatten(groups)
    changes: dict[str, dict[str, Any]] = {prefix: {} for prefix in groups}
    for spelling, value in values.items():
        name = spelling.replace("-", "_")
        if name not in known:
            raise unknown("setting", spelling, known)
        prefix, field = name.split(".")
        changes[prefix][field] = convert(name, value, typing.get_type_hints(type(groups[prefix]))[field])
    changed = {}
    for prefix, settings in groups.items():
        try:
            changed[prefix] = dataclasses.replace(settings, **changes[prefix])
        except UsageError as error:
            raise UsageError(f"{prefix}.{error}") from None
    return changed


def convert(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`. Text such as `1e5`, `100_000`, `1,0.5` and `none` is understood."""
    members = typing.get_args(kind)
    if typing.get_origin(kind) is Literal:
        return next((choice for choice in members if str(choice).lower() == str(value).lower()), value)
    if typing.get_origin(kind) is tuple:
        items = value.strip("()[]").replace(",", " ").split() if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple) else [items]
        return tuple(convert(name, item, members[0]) for item in items)
    if type(None) in members:
        return None if str(value).lower() == "none" else convert(name, value, members[0])
    try:
        converted = _scalar(value, kind)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise UsageError(f"{name} must be {_KINDS.get(kind, kind)}, not {reprlib.repr(value)}.") from None
    if kind is int and abs(converted) >= 2**63:
        raise UsageError(f"{name} is too large: {reprlib.repr(value)}.")
    return converted


def _scalar(value: Any, kind: Any) -> Any:
    if kind is bool:
        return _WORDS[str(value).lower()]
    if kind not in _KINDS:
        return value
    if isinstance(value, bool):
        raise TypeError
    if kind is int and not isinstance(value, numbers.Integral):
        if not float(value).is_integer() or re.fullmatch(r"[1-9]\d{0,2}\.000", str(value)):  # may mean thousands
            raise ValueError
        return int(float(value))
    return kind(value)
