"""The command that redraws a published figure."""

import importlib
import itertools
from pathlib import Path

from ...envs.errors import UsageError, unknown
from .. import figures


def reproduce(figure: str, /, out: str = "figures") -> None:
    """Run a classic experiment, and write its plot and its data.

    Args:
        figure: one of {names}.
        out: the folder for FIGURE.png and FIGURE.csv. If they exist, the new files get a number.
    """
    name, folder = figure.lower().replace("_", "-"), Path(out)
    if name not in figures.FIGURES:
        raise unknown("figure", figure, figures.FIGURES)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {folder}: {error.strerror}.") from None

    from ..runtime import enable_compilation_cache

    enable_compilation_cache()
    made = importlib.import_module(f"{figures.__name__}.{figures.FIGURES[name]}").make()
    stems = (folder / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1))
    stem = next(stem for stem in stems if not any(stem.with_suffix(end).exists() for end in (".png", ".csv")))
    made.write(stem)
    print(*made.findings, f"Wrote {stem}.png and {stem}.csv", sep="\n")


reproduce.__doc__ = (reproduce.__doc__ or "").format(names=", ".join(figures.FIGURES))
