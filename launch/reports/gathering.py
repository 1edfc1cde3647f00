"""Gathering what a report compares: runs, score files and published columns, under one benchmark."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...envs.errors import UsageError, unknown
from ..benchmarks import BENCHMARKS, Benchmark, Scale, find_benchmark, protocol_of_run
from ..benchmarks.published import PUBLISHED, Published, read_rows
from ..tables import Table
from .grouping import methods_of_runs
from .results import PUBLISHED_MARK, Curve, Method, counted, listed
from .runs import Run, find_runs, read_run
from .score_files import methods_of_table, read_scores

MAX_METHODS = 100


@dataclasses.dataclass(frozen=True)
class Comparison:
    title: str
    benchmark: Benchmark | None
    scale: Scale | None
    tasks: list[str]  # those that any of the user's methods has
    methods: list[Method]  # the user's, then the published
    notes: list[str]

    @property
    def own(self) -> list[Method]:
        return [method for method in self.methods if not method.is_published]


def gather(paths: Sequence[Path], benchmark_name: str | None, baselines: str | None) -> Comparison:
    if not paths and benchmark_name is None:
        raise UsageError("give run folders or CSV files of scores, or --benchmark for its published figures alone.")
    benchmark, only = (None, None) if benchmark_name is None else find_benchmark(benchmark_name)
    notes: list[str] = []
    runs, tables = _read(paths, notes.append)
    benchmark = benchmark or _infer(runs, tables, notes.append)

    own = methods_of_runs(runs, benchmark, only, notes.append)
    _require_few(own)
    known = list(only.budgets if only else benchmark.tasks if benchmark else {run.config["env"]: 0 for run in runs})
    for table in tables:
        for method in methods_of_table(table, benchmark, known, notes.append):
            if method.name.endswith(PUBLISHED_MARK):  # an earlier report's scores.csv
                notes.append(f"Left out of {table.path}: {method.name}, a copy of published scores.")
            elif any(other.name == method.name for other in own):
                own.append(dataclasses.replace(method, name=f"{method.name} ({table.path})"))
            else:
                own.append(method)
            _require_few(own)
    if paths and not own:
        raise UsageError(f"there is no score to report.\n{next((n for n in notes if 'Left out' in n), notes[0])}")
    tasks = sorted({task for method in own for task in method.scores})
    if benchmark is None:
        if baselines is not None:
            raise UsageError("--baselines needs a benchmark. Give --benchmark.")
        return Comparison("Runs", None, None, tasks, own, notes + _gaps(own, tasks))

    followed = [only] if only else [p for p in benchmark.protocols if any(m.protocol == p.name for m in own)]
    shown = [protocol.name for protocol in ([only] if only else benchmark.protocols)]
    columns = [each for each in PUBLISHED if each.protocol in shown]
    if not own and not columns:
        raise UsageError(f"{benchmark_name} has no published scores. Give run folders or CSV files.")
    expected = sorted({task for protocol in followed or benchmark.protocols[:1] for task in protocol.budgets})
    tasks = tasks or expected
    published = [method for each in columns if (method := _published(each, tasks)).scores]
    notes += _gaps(own, sorted({*expected, *tasks})) + _gaps(published, tasks) + _mixtures(own, published)
    if published and set(expected) - set(tasks):
        notes.append(f"Published aggregates are recomputed over the {counted(len(tasks), 'task')} of this report.")
    scale = (followed or benchmark.protocols)[0].scale if baselines is None else benchmark.scale(baselines)
    title = f"{only.name}: {only.summary}" if only else f"{benchmark.name}: {benchmark.summary}"
    return Comparison(title, benchmark, scale, tasks, own + published, notes)


def _require_few(methods: Sequence[Method]) -> None:
    if len(methods) > MAX_METHODS:
        raise UsageError(f"a report takes at most {MAX_METHODS} methods, and these are more.")


def _read(paths: Sequence[Path], note: Callable[[str], None]) -> tuple[list[Run], list[Table]]:
    folders, tables = {}, {}
    for path in paths:
        if path.is_dir():
            if not (found := list(find_runs(path))):
                raise UsageError(f"{path} holds no run: no folder at or below it has a config.json.")
            folders |= {folder.resolve(): folder for folder in found}
        elif path.exists():
            tables[path.resolve()] = read_scores(path)
        else:
            raise UsageError(f"{path} does not exist.")
    return [read_run(folder, note) for folder in folders.values()], list(tables.values())


def _infer(runs: Sequence[Run], tables: Sequence[Table], note: Callable[[str], None]) -> Benchmark | None:
    """The benchmark that the runs follow, or else the smallest that has the tasks."""
    envs = {run.config["env"] for run in runs}
    fitting = [each for each in BENCHMARKS.values() if all(map(each.task_of, envs))]
    followed = {protocol.benchmark for run in runs if (protocol := protocol_of_run(run.config))}
    if not fitting or len(followed) > 1:
        return note("The runs are not of one benchmark, so nothing is normalised or aggregated. See --benchmark.")
    fitting = [each for each in fitting if each.name in followed] or fitting
    spellings = {spelling for table in tables for spelling in table.text("task")}
    known = {each.name: sum(each.task_called(name) is not None for name in spellings) for each in fitting}
    fitting = [each for each in fitting if known[each.name] == max(known.values())]
    if not runs and not max(known.values()):
        tasks = (task for each in fitting for task in each.tasks)
        raise tables[0].mistake(0, str(unknown("task", tables[0].text("task")[0][:80], tasks)))
    if len({each.prefix for each in fitting}) > 1:
        raise UsageError(
            f"these tasks may be {' or '.join(each.name for each in fitting)}. Say which with --benchmark."
        )
    if len(fitting) > 1:
        note(f"The benchmark is taken to be {fitting[0].name}. If it is {fitting[1].name}, say so with --benchmark.")
    return fitting[0]


def _published(column: Published, tasks: Sequence[str]) -> Method:
    scores = {task: {"": score} for task, score in column.scores().items() if task in tasks}
    method = Method(column.name, column.protocol, column.source, scores, is_published=True)
    for task, rows in itertools.groupby(read_rows(column.curves) if column.curves else [], lambda row: row["task"]):
        steps, *returns = np.array([[row[key] for key in ("env_steps", "mean", "min", "max")] for row in rows], float).T
        if task in tasks:
            method.curves[task] = Curve(steps, None, *returns)
    return method


def _gaps(methods: Sequence[Method], tasks: Sequence[str]) -> list[str]:
    notes = []
    for method in methods:
        if absent := [task for task in tasks if task not in method.scores]:
            notes.append(f"Missing from {method.label}: {len(absent)} of {len(tasks)} tasks ({listed(absent)}).")
        if len({len(scores) for scores in method.scores.values()}) > 1:  # some tools seed every task afresh
            seeds = method.seeds
            lacking = {task: [seed for seed in seeds if seed not in scores] for task, scores in method.scores.items()}
            gaps = (f"{task} seed {listed(missed, 10)}" for task, missed in lacking.items() if missed)
            notes.append(f"Missing from {method.label}: {'; '.join(gaps)}.")
    return notes


def _mixtures(own: Sequence[Method], published: Sequence[Method]) -> list[str]:
    protocols = {method.protocol: [] for method in (*own, *published)}
    for method in *own, *published:
        protocols[method.protocol].append(method.label)
    described = "; ".join(f"{protocol}: {listed(labels)}" for protocol, labels in protocols.items())
    return [f"The protocols are mixed, so not all columns are comparable. {described}."] if len(protocols) > 1 else []
