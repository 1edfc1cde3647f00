"""Where an MDP comes from: a built-in name, Gymnasium, a text map, an .npz file or a table."""

import dataclasses
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ...envs import catalog
from ...envs.adapters.settings import EnvSettings, MazeSettings
from ...envs.errors import UsageError, unknown
from ..config.overrides import override
from ..user_files import read_text
from .array_file import read_arrays
from .problem import Problem

_SIGN_OF_A_TABLE = re.compile(r"state|[,;|\t] ?\d", re.IGNORECASE)


def load(source: str, overrides: Mapping[str, str]) -> Problem:
    """`overrides` are the `env.FIELD` settings of a built-in task or a map."""
    path = Path(source)
    if source in catalog.TABULAR:
        return _from_task(catalog.make(source, _settings(catalog.TABULAR[source].settings, overrides)))
    if source.startswith("gym/") and not path.is_file():
        _settings(EnvSettings(), overrides)
        return _from_gymnasium(source.removeprefix("gym/"))
    if source in catalog.FAMILIES and not path.is_file():
        raise UsageError(f"{source} has no table to solve. These have: {', '.join(catalog.TABULAR)} and gym/ID.")
    if not path.is_file():
        if path.suffix or path.is_dir() or len(path.parts) > 1:
            raise UsageError(f"{path} is not a file.")
        raise unknown("MDP", source, [*catalog.TABULAR, "gym/FrozenLake-v1", "gym/CliffWalking-v1"])
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsx", ".ods"):
        raise UsageError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    if suffix not in (".npz", ".csv", ".tsv") and not _SIGN_OF_A_TABLE.search(text := read_text(path)):
        return _from_map(text, _settings(MazeSettings(), overrides))
    _settings(EnvSettings(), overrides)
    if suffix == ".npz":
        return read_arrays(path)
    from .transition_table import read_transitions

    return read_transitions(path)


def _settings(defaults: EnvSettings, overrides: Mapping[str, str]) -> EnvSettings:
    if overrides and not dataclasses.fields(defaults):
        raise UsageError(f"--{next(iter(overrides))} does not apply: only built-in tasks and maps have settings.")
    return override({"env": defaults}, overrides)["env"]


def _from_task(task: Any) -> Problem:
    return Problem(task.mdp, None, task.action_names, symbols=getattr(task, "symbols", None), starts=task.starts)


def _from_map(text: str, settings: EnvSettings) -> Problem:
    from ...envs.tasks.maze import maze

    task = maze(text, **dataclasses.asdict(settings))
    if "G" not in task.symbols:
        raise UsageError("the map has no goal. Mark one with G.")
    return _from_task(task)


def _from_gymnasium(name: str) -> Problem:
    import gymnasium

    if name not in gymnasium.registry:
        raise unknown("Gymnasium environment", name, gymnasium.registry)
    try:
        with warnings.catch_warnings(action="ignore"):
            env: Any = gymnasium.make(name).unwrapped
    except (gymnasium.error.Error, ImportError) as error:
        raise UsageError(f"Gymnasium cannot make {name}: {error}") from None
    from ...envs.tabular.mdp import TabularMDP

    starts = np.flatnonzero(getattr(env, "initial_state_distrib", ()))
    problem = Problem(TabularMDP.from_gymnasium(env), starts=starts)
    if name.startswith("FrozenLake"):
        return dataclasses.replace(problem, action_names=("left", "down", "right", "up"), symbols=env.desc.astype(str))
    if name.startswith("CliffWalking"):
        symbols = np.full(env.shape, ".")
        symbols[-1, 1:-1], symbols[-1, -1] = "H", "G"
        return dataclasses.replace(problem, action_names=("up", "right", "down", "left"), symbols=symbols)
    return problem
