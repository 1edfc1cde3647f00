"""Making a report from Python."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...envs.errors import unknown
from .gathering import gather

if TYPE_CHECKING:
    from .analysis import Report

SUFFIXES = (".html", ".md", ".tex", ".csv")
Location = str | os.PathLike[str]


def report(
    *paths: Location,
    benchmark: str | None = None,
    baselines: str | None = None,
    out: Location | Sequence[Location] = (),
) -> "Report":
    """Compares runs and other tools' scores with each other and with the published figures.

    Args:
        paths: run folders, folders that hold them, and CSV files with the columns task, score and perhaps seed.
        benchmark: such as `atari100k`, or `atari100k/training` to take one protocol only. By default, inferred.
        baselines: the name of the scores that normalise. By default, the protocol's.
        out: files to write, by suffix (.html, .md, .tex, .csv), or a folder for all of them and the plots.

    Raises:
        UsageError: for a mistake in the arguments or the files. Nothing has been written.
    """
    inputs = [Path(path).expanduser() for path in paths]
    targets = [Path(path).expanduser() for path in ([out] if isinstance(out, str | os.PathLike) else out)]
    for target in targets:
        if not target.is_dir() and target.suffix[1:].isalpha() and target.suffix.lower() not in SUFFIXES:
            raise unknown("format", target.suffix, SUFFIXES)
    comparison = gather(inputs, benchmark, baselines)

    from .analysis import Report  # SciPy is slow to import, and mistakes should not wait for it
    from .files import write

    made = Report(**vars(comparison))
    write(made, targets, inputs)
    return made
