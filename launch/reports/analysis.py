"""The figures of a report, before they are laid out."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..benchmarks.published import published_aggregates
from . import statistics
from .gathering import Comparison
from .results import Method, listed
from .statistics import Estimate

FORMAT = 1
MOST_METHODS_IN_PAIRS = 6  # beyond it, only the best is compared with the others
PROFILE_POINTS = 81


@dataclasses.dataclass(frozen=True)
class Report(Comparison):
    """A comparison with its statistics. Aggregates are in the units that the scale shows, such as percent."""

    @functools.cached_property
    def aggregates(self) -> dict[str, dict[str, Estimate]]:
        """By a method's label, then by `mean`, `median`, `iqm` and `optimality_gap`."""
        if self.scale is None:
            return {}
        found = {}
        for method in self.methods:
            together = statistics.estimate(statistics.aggregates, self._normalised(method), _has_spread(method))
            rows = zip(*((part * self.scale.shown_as).tolist() for part in together if part is not None), strict=True)
            found[method.label] = dict(zip(statistics.AGGREGATES, itertools.starmap(Estimate, rows), strict=True))
        return found

    @functools.cached_property
    def improvements(self) -> list[tuple[str, str, Estimate]]:
        """For pairs of labels, the probability that a run of the first beats one of the second on a shared task."""
        ranked = sorted(self.own, key=lambda m: -self.aggregates[m.label]["iqm"].value if self.aggregates else 0)
        leaders = ranked if len(ranked) <= MOST_METHODS_IN_PAIRS else ranked[:1]
        ranked = ranked + [method for method in self.methods if method.is_published]
        found = []
        for index, ours in enumerate(leaders):
            for theirs in ranked[index + 1 :]:
                if shared := [task for task in self.tasks if task in ours.scores and task in theirs.scores]:
                    scores = [_raw(method, task) for method in (ours, theirs) for task in shared]
                    has_spread = _has_spread(ours) and (theirs.is_published or _has_spread(theirs))
                    parts = statistics.estimate(statistics.improvement, scores, has_spread)
                    found.append((ours.label, theirs.label, Estimate(*(p if p is None else float(p) for p in parts))))
        return found

    def profiles(self) -> tuple[np.ndarray, dict[str, Estimate]]:
        """Normalised thresholds, and for each label the fraction of runs above them."""
        scores = np.concatenate([seeds for method in self.methods for seeds in self._normalised(method)])
        top = max(1.0, np.quantile(scores, 0.8))  # a few Atari games go on to hundreds of times the human score
        thresholds = np.linspace(np.clip(scores.min(), -0.25, 0), top, PROFILE_POINTS)
        thresholds[-1] -= 1e-9  # or a perfect score would fall off the end
        fractions = functools.partial(statistics.profile, thresholds=thresholds)
        return thresholds, {
            method.label: statistics.estimate(fractions, self._normalised(method), _has_spread(method))
            for method in self.methods
        }

    @property
    def as_published(self) -> list[dict[str, str]]:
        return published_aggregates(self.benchmark.name) if self.benchmark else []

    @property
    def all_notes(self) -> list[str]:
        lone = [method.label for method in self.own if not _has_spread(method)]
        return self.notes + [f"No intervals for {listed(lone)}: they need two seeds of every task."] * bool(lone)

    def to_json(self) -> dict[str, Any]:
        def described(method: Method) -> dict[str, Any]:
            aggregates = {name: each._asdict() for name, each in self.aggregates.get(method.label, {}).items()}
            about = {"published": method.is_published, "protocol": method.protocol, "origin": method.origin}
            return {"name": method.name, **about, "seeds": method.seeds, **aggregates, "scores": method.scores}

        return {
            "format": FORMAT,
            "benchmark": self.benchmark and self.benchmark.name,
            "baselines": self.scale and self.scale.name,
            "units": self.scale and self.scale.summary,
            "tasks": self.tasks,
            "methods": [described(method) for method in self.methods],
            "improvement": [{"of": of, "over": over, **chance._asdict()} for of, over, chance in self.improvements],
            "as_published": self.as_published,
            "notes": self.all_notes,
        }

    def _normalised(self, method: Method) -> Sequence[np.ndarray]:
        assert self.scale is not None
        return [self.scale.normalise(task, _raw(method, task)) for task in self.tasks if task in method.scores]


def _raw(method: Method, task: str) -> np.ndarray:
    """Sorted, so that the order of a file's rows cannot move an interval."""
    return np.sort(list(method.scores[task].values()))


def _has_spread(method: Method) -> bool:
    return all(len(scores) > 1 for scores in method.scores.values())
