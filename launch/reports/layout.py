"""A report as tables of text, which every format then writes in its own way."""

import dataclasses
import statistics
from collections.abc import Iterator

from .analysis import Report
from .results import PUBLISHED_MARK, Method, listed
from .statistics import CONFIDENCE, RESAMPLES, Estimate

ABSENT = "–"


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: range  # the columns that are aligned to the right


def sections(report: Report) -> Iterator[Section]:
    has_published = any(method.is_published for method in report.methods)
    if report.scale:
        caption = (
            f"In {report.scale.summary} (baseline set {report.scale.name}). Mean and median are of the tasks' means;"
            f" the IQM is of the middle half of runs; the optimality gap is the mean shortfall from"
            f" {report.scale.shown_as:g}. Brackets are {CONFIDENCE:.0%} intervals from {RESAMPLES:,} bootstrap"
            " resamples of each task's seeds."
        ) + f" {PUBLISHED_MARK} Recomputed from published task means." * has_published
        rows = [
            [method.label, str(len(method.scores)), *map(_bracketed, report.aggregates[method.label].values())]
            for method in report.methods
        ]
        header = ["method", "tasks", "mean", "median", "IQM", "optimality gap"]
        yield Section("Aggregates", caption, header, rows, range(1, 6))

    caption = "Raw final scores: the mean over seeds ± their standard deviation (and their number)."
    caption += f" {PUBLISHED_MARK} As published." * has_published
    header = ["task", *(method.label for method in report.methods)]
    rows = [[task, *(_score(method, task) for method in report.methods)] for task in report.tasks]
    yield Section("Scores by task", caption, header, rows, range(1, len(header)))

    if report.improvements:
        caption = "The chance that a run of one method beats a run of the other, on a shared task drawn at random."
        caption += f" {PUBLISHED_MARK} Against the published mean of each task." * has_published
        rows = [[of, over, _bracketed(chance, digits=2)] for of, over, chance in report.improvements]
        yield Section("Probability of improvement", caption, ["of", "over", "probability"], rows, range(2, 3))

    if printed := report.as_published:
        header = [key for key in printed[0] if any(row[key] for row in printed)]
        rows = [[row[key] or ABSENT for key in header] for row in printed]
        caption = "Over all of each paper's tasks, under its own protocol and baselines. Not recomputed."
        yield Section("As printed in the papers", caption, header, rows, range(1, len(header) - 1))

    rows = [[m.label, m.protocol, listed(m.seeds, 20) or ABSENT, m.origin] for m in report.methods]
    caption = "Every score is a final one, never the best of a run."
    yield Section("Protocols and sources", caption, ["method", "protocol", "seeds", "rule or source"], rows, range(0))


def _bracketed(estimate: Estimate, digits: int = 1) -> str:
    value, low, high = (part is not None and f"{part:z.{digits}f}" for part in estimate)
    return f"{value} [{low}, {high}]" if low else f"{value}"


def _score(method: Method, task: str) -> str:
    if task not in method.scores:
        return ABSENT
    scores = list(method.scores[task].values())
    mean = statistics.fmean(scores)
    digits = 2 if abs(mean) < 2 else 1
    if len(scores) > 1:
        return f"{mean:z.{digits}f} ± {statistics.stdev(scores):.{digits}f} ({len(scores)})"
    return f"{mean:z.{digits}f}" + " (1)" * ("" not in method.scores[task])
