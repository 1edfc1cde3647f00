"""Aggregates over tasks and seeds, after Agarwal et al., *Deep RL at the Edge of the Statistical Precipice* (2021).

A statistic takes an array of normalised scores for each task, `[..., seeds]`. Tasks may differ in their seeds, and
each task weighs the same.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

RESAMPLES = 2000
CONFIDENCE = 0.95
AGGREGATES = ("mean", "median", "iqm", "optimality_gap")

Scores = Sequence[np.ndarray]


class Estimate(NamedTuple):
    value: Any
    low: Any = None
    high: Any = None


def _task_means(scores: Sequence[Any]) -> np.ndarray:
    return np.stack([seeds.mean(-1) for seeds in scores], -1)


def interquartile_mean(scores: Scores) -> np.ndarray:
    """The mean of the middle half of all runs. With equal seeds it is `scipy.stats.trim_mean(runs, 0.25)`."""
    runs = np.concatenate(scores, -1)
    weights = np.concatenate([np.full(seeds.shape[-1], 1 / seeds.shape[-1] / len(scores)) for seeds in scores])
    order, cut = runs.argsort(-1), len(weights) // 4 / len(weights)
    above = weights[order].cumsum(-1)
    kept = np.clip(above, cut, 1 - cut) - np.clip(above - weights[order], cut, 1 - cut)
    return (kept * np.take_along_axis(runs, order, -1)).sum(-1) / kept.sum(-1)


def aggregates(scores: Scores) -> np.ndarray:
    """`[4, ...]`, in the order of `AGGREGATES`. The optimality gap is the mean shortfall from 1."""
    means, shortfalls = _task_means(scores), _task_means([np.maximum(0, 1 - seeds) for seeds in scores])
    return np.stack([means.mean(-1), np.median(means, -1), interquartile_mean(scores), shortfalls.mean(-1)])


def profile(scores: Scores, thresholds: np.ndarray) -> np.ndarray:
    """`[thresholds, ...]`: the fraction of runs that score above each."""
    return np.mean([np.less.outer(thresholds, seeds).mean(-1) for seeds in scores], 0)


def improvement(scores: Scores) -> np.ndarray:
    """The chance that a run of one method beats a run of another, on a task drawn at random. Ties count half.

    `scores` holds the first method's tasks, and then the same tasks of the second.
    """
    chances = []
    for ours, theirs in zip(scores[: len(scores) // 2], scores[len(scores) // 2 :], strict=True):
        n, m = ours.shape[-1], theirs.shape[-1]
        ranks = scipy.stats.rankdata(np.concatenate([ours, theirs], -1), axis=-1)
        chances.append((ranks[..., :n].sum(-1) - n * (n + 1) / 2) / (n * m))
    return np.mean(chances, 0)


def estimate(statistic: Callable[[Scores], np.ndarray], scores: Scores, with_interval: bool = True) -> Estimate:
    """The statistic, with a percentile interval from resampling the seeds of each task apart.

    A lone score is held fixed, so leave the interval out where it stands for a seed of unknown spread.
    """
    varying = [index for index, seeds in enumerate(scores) if len(seeds) > 1]
    if not (with_interval and varying):
        return Estimate(statistic(scores))

    def of_resamples(*resamples: np.ndarray, axis: int) -> np.ndarray:
        drawn, lone = dict(zip(varying, resamples, strict=True)), (*resamples[0].shape[:-1], 1)
        return statistic([drawn[i] if i in drawn else np.broadcast_to(seeds, lone) for i, seeds in enumerate(scores)])

    interval = scipy.stats.bootstrap(
        [scores[index] for index in varying],
        of_resamples,
        n_resamples=RESAMPLES,
        batch=max(1, 500_000 // sum(map(len, scores))),
        vectorized=True,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(statistic(scores), interval.low, interval.high)
