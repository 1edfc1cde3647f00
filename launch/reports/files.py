"""Writing a report's files. Only an earlier report is ever replaced."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from ...envs.errors import UsageError
from ..storage.folder import durable
from . import formats
from .analysis import Report

_MARKS = (formats.SIGNATURE, ",".join(formats.SCORES_HEADER), ",".join(formats.AGGREGATES_HEADER))


def write(report: Report, targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    @functools.cache
    def pictures() -> dict[str, bytes]:
        from . import plots  # matplotlib is slow to import

        return plots.draw(report)

    writers: dict[str, Callable[[Report], str]] = {
        ".html": lambda report: formats.as_html(report, pictures()),
        ".md": formats.as_markdown,
        ".tex": formats.as_latex,
        ".csv": formats.scores_as_csv,
    }
    files: dict[Path, bytes] = {}
    for target in targets:
        if target.suffix.lower() in writers and not target.is_dir():
            files[target] = writers[target.suffix.lower()](report).encode()
            continue
        for name in "report.html", "report.md", "report.tex", "scores.csv":
            files[target / name] = writers[Path(name).suffix](report).encode()
        files[target / "aggregates.csv"] = formats.aggregates_as_csv(report).encode()
        files |= {target / f"{name}.png": png for name, png in pictures().items()}
    for path in files:
        _require_replaceable(path, inputs)
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with durable(path) as file:
            file.write(content)


def _require_replaceable(path: Path, inputs: Sequence[Path]) -> None:
    if blocking := next((parent for parent in path.parents if parent.is_file()), None):
        raise UsageError(f"{blocking} is a file, so {path} cannot be written. Choose another --out.")
    if not path.exists():
        return
    if any(map(path.samefile, inputs)):
        raise UsageError(f"{path} is one of the inputs. Choose another --out.")
    with path.open("rb") as file:
        opening = file.read(300)
    if not any(mark.encode() in opening for mark in _MARKS):
        raise UsageError(f"{path} exists, and is not an earlier report. Choose another --out.")
