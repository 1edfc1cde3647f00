"""The `planax` command: parsing, and mistakes as one or two lines with exit status 2."""

import collections
import contextlib
import functools
import inspect
import io
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import tyro

from ..envs.errors import UsageError, unknown
from .commands import COMMANDS


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # results hold users' names and arrows, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        _parse(list(sys.argv[1:] if arguments is None else arguments))()
    except UsageError as error:
        print(f"planax: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except (FloatingPointError, OSError) as error:
        raise SystemExit(f"planax: {error}") from None
    except MemoryError as error:
        raise SystemExit(f"planax: out of memory. {error}".strip()) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _parse(arguments: list[str]) -> Callable[[], None]:
    if not arguments or arguments[0] in ("-h", "--help"):
        return _print_usage
    name, *arguments = arguments
    if name not in COMMANDS:
        raise unknown("command", name, COMMANDS)
    command = COMMANDS[name]
    parameters = dict(inspect.signature(command).parameters)
    given = []
    if parameters.pop("overrides", None):
        overrides, arguments = _split_settings(arguments)
        given.append(overrides)

    parameters = list(parameters.values())
    options = [_flag(p) for p in parameters if p.kind is not p.POSITIONAL_ONLY]
    for flag in (argument.partition("=")[0] for argument in arguments if argument.startswith("--")):
        if flag.replace("_", "-") not in (*options, "--help"):
            raise unknown("option", flag, (*options, "--help"))
    arguments = _join_lists(arguments, [_flag(p) for p in parameters if isinstance(p.default, tuple)])
    if not parameters and arguments in ([], ["-h"], ["--help"]):  # tyro needs at least one parameter
        return functools.partial(print, command.__doc__) if arguments else command
    if bound := _bind(command, parameters, f"planax {name}", arguments):
        return functools.partial(command, *given, *bound.args, **bound.kwargs)
    usage = " ".join(["planax", name, *map(_synopsis, parameters)])
    raise UsageError(f"an argument or a value is missing, or one is too many.\nUsage: {usage}")


def _flag(parameter: inspect.Parameter) -> str:
    return f"--{parameter.name.replace('_', '-')}"


def _synopsis(parameter: inspect.Parameter) -> str:
    several = "..." * isinstance(parameter.default, tuple)
    if parameter.kind is parameter.POSITIONAL_ONLY:
        return parameter.name.upper() + several
    return f"[{_flag(parameter)}]" if parameter.default is False else f"[{_flag(parameter)} VALUE{several}]"


def _bind(
    command: Callable[..., None], parameters: list[inspect.Parameter], title: str, arguments: list[str]
) -> inspect.BoundArguments | None:
    """The values of these parameters, or None if the arguments do not fit. tyro would say so in a box of many lines."""
    signature = inspect.Signature(parameters)

    @functools.wraps(command)
    def bind(*positional: Any, **named: Any) -> inspect.BoundArguments:
        return signature.bind(*positional, **named)

    bind.__dict__["__signature__"] = signature
    style = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone, tyro.conf.PositionalMetavarFromFieldName)
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return tyro.cli(bind, prog=title, args=arguments, config=style)
    except SystemExit as stop:
        if not stop.code:  # it has printed the help
            raise
        return None


def _join_lists(arguments: list[str], lists: list[str]) -> list[str]:
    """`--out a --out b` as `--out a b`. tyro would keep only the last."""
    joined: dict[str, list[str]] = {}
    others = values = []
    for argument in arguments:
        flag, equals, value = argument.partition("=")
        if flag in lists:
            values = joined.setdefault(flag, [flag])
            values += [value] if equals else []
        else:
            values = others if argument.startswith("--") else values
            values.append(argument)
    return others + [argument for values in joined.values() for argument in values]


def _split_settings(arguments: list[str]) -> tuple[dict[str, str], list[str]]:
    """Takes out each `--group.FIELD VALUE`. A list may be several numbers, and a bare field means true."""
    overrides, rest, left = {}, [], collections.deque(arguments)
    while left:
        argument = left.popleft()
        match = re.fullmatch(r"--([\w-]+\.[\w.-]+)(?:=(.*))?", argument)
        if match is None:
            rest.append(argument)
            continue
        values = [] if match[2] is None else [match[2]]
        while left and not left[0].startswith("--") and (not values or left[0][:1].isdigit()):
            values.append(left.popleft())
        overrides[match[1]] = " ".join(values) if values else "true"
    return overrides, rest


def _print_usage() -> None:
    print("usage: planax COMMAND ...\n\nModel-based reinforcement learning in JAX.\n")
    for name, command in COMMANDS.items():
        print(f"  {name:11}{(command.__doc__ or '').split('.')[0]}.")
    print("\nStart with `planax train muzero cartpole`. `planax COMMAND --help` shows a command's options.")
