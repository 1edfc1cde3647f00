"""Aggregates over tasks and seeds, after Agarwal et al., *Deep RL at the Edge of the Statistical Precipice* (2021).

Tasks may differ in their seeds, and each task weighs the same. A resample of a task's seeds is the share that each has
in it. So a statistic takes the scores, sorts them once, and returns a function of the shares.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

RESAMPLES = 2000
CONFIDENCE = 0.95
DRAWS_AT_ONCE = 500_000
AGGREGATES = ("mean", "median", "iqm", "optimality_gap")

Scores = Sequence[np.ndarray]  # [seeds] for each task
Shares = Sequence[np.ndarray]  # [..., seeds] for each task, summing to 1
OfShares = Callable[[Shares], np.ndarray]


class Estimate(NamedTuple):
    value: Any
    low: Any = None
    high: Any = None


def _task_means(shares: Shares, values: Sequence[np.ndarray]) -> np.ndarray:
    """`[tasks, ...]`."""
    return np.stack([weights @ seeds for weights, seeds in zip(shares, values, strict=True)])


def interquartile_mean(scores: Scores) -> OfShares:
    """The mean of the middle half of all runs. With equal seeds it is `scipy.stats.trim_mean(runs, 0.25)`."""
    runs = np.concatenate(scores)
    order, cut = runs.argsort(), len(runs) // 4 / len(runs) * len(scores)
    ranked = runs[order]

    def of_shares(shares: Shares) -> np.ndarray:
        below = np.concatenate(shares, -1).take(order, -1)
        below.cumsum(-1, out=below).clip(cut, len(scores) - cut, out=below)
        kept = (below[..., 0] - cut) * ranked[0] + np.diff(below) @ ranked[1:]
        return kept / (len(scores) - 2 * cut)

    return of_shares


def aggregates(scores: Scores) -> OfShares:
    """`[4, ...]`, in the order of `AGGREGATES`. The optimality gap is the mean shortfall from 1."""
    iqm, shortfalls = interquartile_mean(scores), [np.maximum(0, 1 - seeds) for seeds in scores]

    def of_shares(shares: Shares) -> np.ndarray:
        means = _task_means(shares, scores)
        return np.stack([means.mean(0), np.median(means, 0), iqm(shares), _task_means(shares, shortfalls).mean(0)])

    return of_shares


def profile(scores: Scores, thresholds: np.ndarray) -> OfShares:
    """`[thresholds, ...]`: the fraction of runs that score above each."""
    above = [np.greater.outer(seeds, thresholds).astype(float) for seeds in scores]
    return lambda shares: _task_means(shares, above).mean(0).T


def improvement(scores: Scores) -> OfShares:
    """The chance that a run of one method beats a run of another, on a task drawn at random. Ties count half.

    `scores` holds the first method's tasks, and then the same tasks of the second.
    """
    tasks = len(scores) // 2
    orders = [theirs.argsort() for theirs in scores[tasks:]]
    ranks = [
        [theirs.searchsorted(ours, side, order) for side in ("left", "right")]
        for ours, theirs, order in zip(scores[:tasks], scores[tasks:], orders, strict=True)
    ]

    def of_shares(shares: Shares) -> np.ndarray:
        chances = []
        for ours, theirs, order, (beaten, matched) in zip(shares[:tasks], shares[tasks:], orders, ranks, strict=True):
            below = np.zeros((*theirs.shape[:-1], len(order) + 1))
            theirs.take(order, -1).cumsum(-1, out=below[..., 1:])
            chances.append(np.einsum("...i,...i", ours, below.take(beaten, -1) + below.take(matched, -1)) / 2)
        return np.mean(chances, 0)

    return of_shares


def estimate(statistic: Callable[[Scores], OfShares], scores: Scores, with_interval: bool = True) -> Estimate:
    """The statistic, with a percentile interval from resampling the seeds of each task apart.

    A lone score is held fixed, so leave the interval out where it stands for a seed of unknown spread.
    """
    of_shares = statistic(scores)
    value = of_shares([np.full(len(seeds), 1 / len(seeds)) for seeds in scores])
    varying = [task for task, seeds in enumerate(scores) if len(seeds) > 1]
    if not (with_interval and varying):
        return Estimate(value)

    def of_draws(*draws: np.ndarray, axis: int) -> np.ndarray:
        shares, lone = dict(zip(varying, map(_shares, draws), strict=True)), np.ones((*draws[0].shape[:-1], 1))
        return of_shares([shares.get(task, lone) for task in range(len(scores))])

    interval = scipy.stats.bootstrap(
        [np.arange(len(scores[task])) for task in varying],
        of_draws,
        n_resamples=RESAMPLES,
        batch=max(1, DRAWS_AT_ONCE // sum(map(len, scores))),
        vectorized=True,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, interval.low, interval.high)


def _shares(draws: np.ndarray) -> np.ndarray:
    """From `[..., seeds]` indices of seeds, how much of its row each seed makes up."""
    seeds = draws.shape[-1]
    places = draws.reshape(-1, seeds) + np.arange(0, draws.size, seeds)[:, None]
    return np.bincount(places.ravel(), minlength=draws.size).reshape(draws.shape) * (1 / seeds)
