"""Sorting runs into methods. Runs that differ in protocol or in settings are never averaged together."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...envs.errors import UsageError
from ..benchmarks import Benchmark, Protocol
from ..benchmarks.protocol import EVALUATION_RULE
from ..config.run_config import INCIDENTAL
from .results import Curve, Method, counted, listed
from .runs import Run

NO_PROTOCOL = "no protocol"
FALLBACK_WINDOW = 0.1  # of the budget, for a run with neither a protocol nor an evaluation
FALLBACK_RULE = f"the mean of the training episodes that end in the last {FALLBACK_WINDOW:.0%} of the steps"
_NO_DIFFERENCE = (*INCIDENTAL, "loop.eval_episodes")  # more episodes estimate the same mean

Note = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Entry:
    """A finished run with its score."""

    run: Run
    task: str
    protocol: Protocol | None
    rule: str
    score: float
    facts: dict[str, str]  # all that tells it from another seed of the same thing, most telling first


def methods_of_runs(
    runs: Iterable[Run], benchmark: Benchmark | None, only: Protocol | None, note: Note
) -> list[Method]:
    """With `only`, a run that does not follow that protocol is named and left out."""
    families = collections.defaultdict(list)
    for run in runs:
        if entry := _scored(run, benchmark, only, note):
            families[run.config["agent"], entry.protocol.name if entry.protocol else NO_PROTOCOL].append(entry)
    methods = []
    for (agent, protocol), entries in families.items():
        is_mixed = sum(other == agent for other, _ in families) > 1
        telling, groups = _telling_facts(entries), collections.defaultdict(list)
        for entry in entries:
            remarks = [protocol.rpartition("/")[2]] * is_mixed + [f"{fact}={entry.facts.get(fact)}" for fact in telling]
            groups[f"{agent} ({', '.join(remarks)})" if remarks else agent].append(entry)
        for name, group in groups.items():
            methods.append(_method(name, protocol, group))
            if benchmark:
                _note_oddities(name, group, benchmark, note)
    return methods


def _scored(run: Run, benchmark: Benchmark | None, only: Protocol | None, note: Note) -> Entry | None:
    config = run.config
    task = benchmark.task_of(config["env"]) if benchmark else config["env"]
    if task is None:
        return note(f"Left out: {run.path} is on {config['env']}, which is not in {benchmark and benchmark.name}.")
    if run.summary is None:
        return note(f"Left out: {run.path} is unfinished. Continue it with `planax resume`.")
    described = task, config["steps"], config["settings"]
    if only and (departures := only.departures(*described)):
        return note(f"Left out: {run.path} does not follow {only.name}: {'; '.join(departures)}.")
    protocol = only or (benchmark and benchmark.followed(*described))

    score, budget = run.final_evaluation(), run.budget(protocol, task)
    rule = protocol.rule if protocol else FALLBACK_RULE if score is None else EVALUATION_RULE
    if rule != EVALUATION_RULE:
        score, in_window = run.training_score(budget, protocol.window if protocol else FALLBACK_WINDOW * budget)
        if score is not None and not in_window:
            note(f"No episode of {run.path} ends in the scoring window, so its last one before it counts.")
    if score is None or not math.isfinite(score):
        return note(f"Left out: {run.path} has no finite score by its rule, {rule}.")
    facts = {"preset": config["preset"], "steps": config["steps"]}
    facts |= {"episodes": "evaluation" if rule == EVALUATION_RULE else "training"}
    facts |= {name: value for name, value in config["settings"].items() if name not in _NO_DIFFERENCE}
    if protocol:  # which has settled the budget
        del facts["steps"]
    return Entry(run, task, protocol, rule, score, {name: str(value) for name, value in facts.items()})


def _varying(groups: Iterable[Sequence[Entry]]) -> list[str]:
    """The facts that differ within any of these groups."""
    pairs = ((group[0].facts, entry.facts) for group in groups for entry in group)
    return list({name: None for one, other in pairs for name in one | other if one.get(name) != other.get(name)})


def _by(entries: Iterable[Entry], key: Callable[[Entry], Any]) -> dict[Any, list[Entry]]:
    groups = collections.defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def _telling_facts(entries: Sequence[Entry]) -> list[str]:
    """Enough facts to tell apart the runs of any one task. Presets may well differ between tasks."""
    telling = ["episodes"] * (len({entry.rule for entry in entries}) > 1)
    while varying := _varying(_by(entries, lambda entry: (entry.task, *map(entry.facts.get, telling))).values()):
        telling.append(varying[0])
    return telling


def _method(name: str, protocol: str, entries: Sequence[Entry]) -> Method:
    method = Method(name, protocol, f"Runs, each scored as {entries[0].rule}", {})
    for task, group in _by(entries, lambda entry: entry.task).items():
        by_seed = _by(group, lambda entry: entry.run.config["seed"])
        for seed, (first, *others) in by_seed.items():
            if others:
                raise UsageError(
                    f"{first.run.path} and {others[0].run.path} are both seed {seed} of {name} on {task}.\n"
                    "Leave one of them out."
                )
        method.scores[task] = {str(seed): by_seed[seed][0].score for seed in sorted(by_seed)}
        curves = [entry.run.curve(entry.run.budget(entry.protocol, task)) for entry in group]
        returns, hours = np.array([curve.mean for curve in curves]), [c.hours for c in curves if c.hours is not None]
        spread = returns.mean(0), returns.min(0), returns.max(0)
        method.curves[task] = Curve(curves[0].steps, np.mean(hours, 0) if hours else None, *spread)
    return method


def _note_oddities(name: str, entries: Sequence[Entry], benchmark: Benchmark, note: Note) -> None:
    if varying := _varying(_by(entries, lambda entry: entry.facts["preset"]).values()):
        note(f"The settings of {name} differ between tasks: {listed(varying)}.")
    first = entries[0]
    if first.protocol is None:
        described = first.task, first.run.config["steps"], first.run.config["settings"]
        nearest = min(benchmark.protocols, key=lambda protocol: len(protocol.departures(*described)))
        note(
            f"{name} ({counted(len(entries), 'run')}) follows no protocol. The nearest is {nearest.name},"
            f" but on {first.task} {'; '.join(nearest.departures(*described))}."
        )
    elif not first.protocol.window:
        played, asked = (
            min(e.run.config["settings"]["loop.eval_episodes"] for e in entries),
            first.protocol.eval_episodes,
        )
        if played < asked:
            note(f"Runs of {name} play {played:,} evaluation episodes, where {first.protocol.name} has {asked:,}.")
