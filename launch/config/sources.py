"""Agents and environments, from built-in names, `module:function`, or objects."""

import dataclasses
import importlib
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

from ...agents.catalog import AGENTS
from ...envs import catalog
from ...envs.adapters.settings import EnvSettings
from ...envs.errors import UsageError, unknown
from ...envs.settings import Settings


@dataclasses.dataclass(frozen=True)
class Source:
    """Something that can be built, the name that a run folder keeps for it, and its default settings."""

    name: str
    settings: Any
    build: Callable[..., Any]


def find_agent(agent: Any) -> Source:
    """`build(specs, settings)` gives the agent. A recipe's settings are its `settings` argument's default."""
    if isinstance(agent, str) and agent in AGENTS:
        return Source(agent, AGENTS[agent].settings, AGENTS[agent])
    if isinstance(agent, str) and ":" not in agent and not _is_label(agent):
        raise unknown("agent", agent, AGENTS)
    name, recipe = _own("agent", agent)
    if not callable(recipe):
        return Source(name, Settings(), lambda specs, settings: recipe)
    parameter = inspect.signature(recipe).parameters.get("settings")
    if parameter is None:
        return Source(name, Settings(), lambda specs, settings: recipe(specs))
    if not dataclasses.is_dataclass(parameter.default):
        raise UsageError(f"the `settings` argument of {name} needs a dataclass as its default.")
    return Source(name, parameter.default, lambda specs, settings: recipe(specs, settings=settings))


def find_env(env: Any) -> Source:
    """`build(settings)` gives an `Env`, or a function from seeds to a `Pool`."""
    if isinstance(env, str) and is_built_in(env):
        family = catalog.FAMILIES[catalog.split_name(env)[0]]
        return Source(env, family.settings, lambda settings: catalog.make(env, settings))
    name, made = _own("env", env)

    def build(settings: Any) -> Any:
        parameters = inspect.signature(made).parameters.values() if callable(made) else None
        is_constructor = parameters is not None and all(p.default is not p.empty for p in parameters)
        return made() if is_constructor else made

    return Source(name, EnvSettings(), build)


def is_built_in(env: str) -> bool:
    """A task's own name may have a colon, as in `gym/ale_py:ALE/Pong-v5`."""
    return ":" not in env.partition("/")[0] and not _is_label(env)


def _is_label(name: str) -> bool:
    return name.startswith("<")


def _own(role: str, given: Any) -> tuple[str, Any]:
    """The name and the object of a user's own. What cannot be imported again gets a label in <>."""
    if not isinstance(given, str):
        module, function = getattr(given, "__module__", "__main__"), getattr(given, "__qualname__", "")
        importable = module != "__main__" and getattr(sys.modules.get(module), function, None) is given
        return f"{module}:{function}" if importable else f"<{function or type(given).__name__}>", given
    if _is_label(given):
        raise UsageError(f"this run's {role} was the Python object {given}. Pass it again, as {role}=...")
    module, _, function = given.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), function]):
        raise UsageError(f"{given!r} is not of the form module:function.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = vars(importlib.import_module(module))
    except ModuleNotFoundError as error:
        raise UsageError(f"cannot import {module!r} for {given}: {error}.") from None
    if function not in found:
        raise unknown("function", given, (f"{module}:{name}" for name in found if not name.startswith("_")))
    return given, found[function]
