"""Settings from a TOML, JSON or YAML file."""

import functools
import json
import os
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError, unknown
from ..user_files import parsing, read_text

MAX_BYTES = 2**20
OF_THE_RUN = ("preset", "steps", "seed")
GROUPS = ("agent", "env", "loop", "replay")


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
        name = name.strip().lower().replace("-", "_")[:100]
        group, dot, field = name.partition(".")
        if name in GROUPS:
            raise UsageError(f"{path}: {name} must be a group of settings. The command names the agent and the env.")
        if group not in (GROUPS if dot else OF_THE_RUN):
            choices = [f"{each}.{field}" for each in GROUPS] if dot else [*OF_THE_RUN, f"agent.{name}"]
            raise unknown(f"entry of {path.name}", name, choices)
        if name in found:
            raise UsageError(f"{path} sets {name} twice.")
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list | set | tuple) for item in items):
            raise UsageError(f"{path}: {name} must be a number, a word or a list of numbers.")
        found[name] = value
    return {name: str(found.pop(name)) for name in OF_THE_RUN if name in found} | {"overrides": found}


def _parse(path: Path) -> dict[Any, Any]:
    from_json = functools.partial(json.loads, object_pairs_hook=_unrepeated)
    readers = {".toml": tomllib.loads, ".json": from_json, ".yaml": _from_yaml, ".yml": _from_yaml}
    if path.suffix.lower() not in readers:
        raise UsageError(f"a file of settings must end in {', '.join(readers)}, and {path.name} does not.")
    with parsing(f"cannot read {path}"):
        values = readers[path.suffix.lower()](read_text(path, MAX_BYTES))
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold names with values, such as agent.width = 64.")
    return values


def _from_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    def mapping(loader: Loader, node: Any) -> dict[Any, Any]:
        _unrepeated((str(name.value), None) for name, _ in node.value)
        return loader.construct_mapping(node)

    Loader.add_constructor("tag:yaml.org,2002:map", mapping)
    # YAML 1.1 would read 010 as 8, and 1:30 as 90.
    Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))
    return yaml.load(text, Loader)


def _unrepeated(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """JSON and YAML would keep only the last of two entries with one name."""
    values = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"it has {name} twice")
        values[name] = value
    return values


def _flat(values: dict[Any, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", each) for field, each in value.items())
        elif value is not None or name not in GROUPS:  # YAML's heading with every line under it commented out
            yield str(name), value
