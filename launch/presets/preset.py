"""A named group of settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any

UNFINISHED = "Nobody has run it to its end."
UNTRIED = "Nobody has run it as it stands."


def everywhere(task: str, name: str) -> tuple[str, ...]:
    """A built-in task, and the prefixes of what other libraries call `name`."""
    return task, *(f"{library}/{name}" for library in ("envpool", "gym", "gymnax"))


@dataclasses.dataclass(frozen=True)
class Preset:
    name: str
    summary: str  # what it follows, and whether anyone has run it
    steps: int
    values: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    default_for: tuple[str, ...] = ()  # prefixes of environment names; "" matches all
    only_for: str = ""  # the prefix of the environments whose settings it changes

    def but(self, values: Mapping[str, Any], **fields: Any) -> "Preset":
        return dataclasses.replace(self, values={**self.values, **values}, **fields)
