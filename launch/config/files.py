"""Settings from a TOML, JSON or YAML file."""

import json
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError, unknown

MAX_BYTES = 2**20
OF_THE_RUN = ("preset", "steps", "seed")


def read_settings(file: str | os.PathLike[str]) -> dict[str, Any]:
    """Arguments for `train`: `overrides`, and any of `preset`, `steps` and `seed`.

    A setting is `agent.width`, or `width` in a table `agent`. A run's own `config.json` can be read too.
    """
    path = Path(file).expanduser()
    values = _parse(path)
    if "format" in values and isinstance(values.get("settings"), dict):
        values = {name: values[name] for name in OF_THE_RUN if name in values} | values["settings"]
    found: dict[str, Any] = {}
    for name, value in _flat(values):
        name = name.strip().lower().replace("-", "_")
        if "." not in name and name not in OF_THE_RUN:
            raise unknown(f"entry of {path.name}", name, [*OF_THE_RUN, f"agent.{name}"])
        if name in found:
            raise UsageError(f"{path} sets {name} twice.")
        if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
            raise UsageError(f"{path}: {name} must be a number, a word or a list of numbers.")
        found[name] = value
    return {name: str(found.pop(name)) for name in OF_THE_RUN if name in found} | {"overrides": found}


def _parse(path: Path) -> dict[Any, Any]:
    import yaml

    readers = {".toml": tomllib.loads, ".json": json.loads, ".yaml": yaml.safe_load, ".yml": yaml.safe_load}
    if path.suffix.lower() not in readers:
        raise UsageError(f"a file of settings must end in {', '.join(readers)}, and {path.name} does not.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 2**20} MiB.")
        values = readers[path.suffix.lower()](path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise UsageError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold names with values, such as agent.width = 64.")
    return values


def _flat(values: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", each) for field, each in value.items())
        else:
            yield str(name), value
