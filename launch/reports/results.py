"""What a report is made from: methods, each with scores and learning curves by task."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

PUBLISHED_MARK = "†"


class Curve(NamedTuple):
    """Training returns, over seeds. NaN before the first episode has ended."""

    steps: np.ndarray  # the simulator's
    hours: np.ndarray | None
    mean: np.ndarray
    least: np.ndarray
    most: np.ndarray


@dataclasses.dataclass
class Method:
    """A column of the report."""

    name: str
    protocol: str
    origin: str  # the scoring rule, the file or the paper
    scores: dict[str, dict[str, float]]  # by task, then by seed; "" if the seed is not given
    curves: dict[str, Curve] = dataclasses.field(default_factory=dict)
    is_published: bool = False

    @property
    def label(self) -> str:
        return self.name + PUBLISHED_MARK * self.is_published

    @property
    def seeds(self) -> list[str]:
        seeds = {seed for scores in self.scores.values() for seed in scores if seed}
        return sorted(seeds, key=lambda seed: (len(seed), seed))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], most: int = 60) -> str:
    """Every name, unless there are more than a benchmark has tasks."""
    items: Sequence[str] = list(names)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")
