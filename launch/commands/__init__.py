"""The commands of `planax`. Their signatures and docstrings are its help, so they import little until they run.

A command whose first parameter is `overrides` is given the command line's `--group.FIELD VALUE` pairs.
"""

from collections.abc import Callable

from . import machine, report, reproduce, runs, solve, sweep, trained

COMMANDS: dict[str, Callable[..., None]] = {
    "train": runs.train,
    "resume": runs.resume,
    "eval": trained.evaluate,
    "play": trained.play,
    "export": trained.export,
    "sweep": sweep.sweep,
    "report": report.report,
    "solve": solve.solve,
    "reproduce": reproduce.reproduce,
    "list": machine.catalog,
    "doctor": machine.doctor,
}
