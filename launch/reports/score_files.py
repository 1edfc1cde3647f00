"""Other tools' scores, from a CSV with the columns task and score, and perhaps seed and method."""

import collections
import re
from collections.abc import Callable
from pathlib import Path

from ...envs.errors import unknown
from ..benchmarks import BENCHMARKS, Benchmark
from ..tables import Table, read_table
from .results import Method, listed

MAX_ROWS = 100_000
LARGEST_SCORE = 1e15
REQUIRED = {
    "task": ("tasks", "game", "games", "env", "environment", "task name", "game name", "env name", "env id"),
    "score": ("scores", "return", "final score", "mean score", "episode return", "mean return", "reward"),
}
OPTIONAL = {"seed": ("seeds", "run", "trial"), "method": ("agent", "algorithm", "algo")}


def read_scores(path: Path) -> Table:
    table = read_table(path, REQUIRED, OPTIONAL, MAX_ROWS)
    for row, cell in enumerate(table.cells["score"]):
        if cell.endswith("%"):
            raise table.mistake(row, f"the score {cell[:40]!r} is a percentage. Give raw scores, not normalised ones.")
    return table


def methods_of_table(
    table: Table, benchmark: Benchmark | None, tasks: list[str], note: Callable[[str], None]
) -> list[Method]:
    """`tasks` are the benchmark's, or without one the environments of the report's runs."""
    methods: dict[str, Method] = {}
    first_rows: dict[tuple[str, str, str], int] = {}
    spellings, outside = {}, {}
    names = table.text("method") if "method" in table else [table.path.stem] * len(table)
    seeds = table.cells["seed"] if "seed" in table else [""] * len(table)
    rows = zip(names, table.text("task"), seeds, table.numbers("score"), strict=True)
    for row, (name, spelling, seed, score) in enumerate(rows):
        if spelling not in spellings:
            spellings[spelling] = _task(table, row, spelling, benchmark, tasks)
        if (task := spellings[spelling]) is None:
            outside[spelling] = None
            continue
        if abs(score) > LARGEST_SCORE:
            raise table.mistake(row, f"the score {score:g} is beyond the limit of {LARGEST_SCORE:g}.")
        if whole := re.fullmatch(r"(\d{1,20})([.,]0*)?", seed):  # a spreadsheet may save seed 1 as 1.0
            seed = str(int(whole[1]))
        if (earlier := first_rows.setdefault((name, task, seed), row)) != row:
            repeated = f"seed {seed} of {task}" if seed else f"{task}, with no seed to tell them apart"
            raise table.mistake(row, f"a duplicate of line {table.lines[earlier]}: both are {repeated}.")
        method = methods.setdefault(name, Method(name, "not stated", f"Scores from {table.path}", {}))
        scores = method.scores.setdefault(task, {})
        if scores and ("" in scores or not seed):
            raise table.mistake(row, f"{task} has rows with a seed and a row without. Is one a mean of the others?")
        scores[seed] = score
    keys = collections.Counter(map(_loosely, methods))
    if alike := [name for name in methods if keys[_loosely(name)] > 1]:
        note(f"Kept apart in {table.path}, though their names are nearly the same: {listed(alike)}.")
    if outside:
        note(f"Left out of {table.path}, as not among this benchmark's tasks: {listed(outside)}.")
    return list(methods.values())


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]|\.$", "", name.casefold())


def _task(table: Table, row: int, spelling: str, benchmark: Benchmark | None, tasks: list[str]) -> str | None:
    """None for a real task that this report does not cover."""
    task = benchmark.task_called(spelling) if benchmark else spelling
    if task in tasks:
        return task
    relatives = [other for other in BENCHMARKS.values() if benchmark and other.prefix == benchmark.prefix]
    if any(other.task_called(spelling) for other in relatives):
        return None
    raise table.mistake(row, str(unknown("task", spelling[:80], tasks)))
