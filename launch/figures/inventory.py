"""Landmark options on the inventory task (Mann, Mannor and Precup 2015): return and planning time of each method."""

import functools
import time
from typing import Any

import jax
import numpy as np

from ...envs.tasks.inventory import Inventory
from ...planning.options import inventory
from .figure import Figure, band, interval, panels

CHECKPOINTS = (1, 2, 4, 8, 16, 32, 64)
STEPS, EPISODES = 100, 2
BACKUP_SAMPLES, DECISION_SAMPLES = 2, 8
BASELINES = {"random": inventory.random_return, "one-step greedy": inventory.greedy_return}


def make(runs: int = 20) -> Figure:
    keys = jax.random.split(jax.random.key(0), runs)
    results = {name: _measure(recipe, keys) for name, recipe in inventory.METHODS.items()}
    plot, (everything, close, times) = panels(1, 3, title=f"Inventory: means of {runs} runs, with 95% intervals")
    rows, findings = [], []
    for name, (returns, seconds) in results.items():
        band(everything, CHECKPOINTS, returns, name)
        band(close, CHECKPOINTS, returns, name, marker=".")
        mean, low, _ = interval(seconds)
        times.bar(name, mean, yerr=mean - low)
        for (run, column), value in np.ndenumerate(returns):
            last = {"planning_seconds": seconds[run]} if column == len(CHECKPOINTS) - 1 else {}
            rows.append({"method": name, "run": run, "iterations": CHECKPOINTS[column], "return": value, **last})
        findings.append(
            f"{name}: return {_summary(returns[:, 0])} after 1 iteration, {_summary(returns[:, -1])} after"
            f" {CHECKPOINTS[-1]} (worst run {returns[:, -1].min():.0f}), in {mean:.3f} s"
        )
    for (name, policy), style in zip(BASELINES.items(), ("--", ":"), strict=True):
        returns = np.asarray(
            jax.jit(jax.vmap(functools.partial(_mean_return, functools.partial(policy, steps=STEPS))))(keys)
        )
        band(everything, CHECKPOINTS, np.tile(returns[:, None], len(CHECKPOINTS)), name, color="0.3", linestyle=style)
        rows += [{"method": name, "run": run, "return": value} for run, value in enumerate(returns)]
        findings.append(f"{name}: return {_summary(returns)}")
    for axes, title in ((everything, "All policies"), (close, "The planners")):
        axes.set_xscale("log", base=2)
        axes.set(
            title=title, xlabel="iterations", ylabel="discounted return", xticks=CHECKPOINTS, xticklabels=CHECKPOINTS
        )
    everything.legend(loc="center", bbox_to_anchor=(0.55, 0.68), ncols=2)
    times.set(title=f"Planning time for {CHECKPOINTS[-1]} iterations", ylabel="seconds, without compiling")
    return Figure(plot, rows, findings)


def _measure(recipe: inventory.Recipe, keys: jax.Array) -> tuple[np.ndarray, np.ndarray]:
    """The `[runs, checkpoints]` returns, and the `[runs]` seconds that planning took."""

    def plan(key: jax.Array) -> jax.Array:
        planner, states = recipe(key)
        sampling_key = jax.random.fold_in(key, 2)
        history = planner.iterate(sampling_key, states, CHECKPOINTS[-1], BACKUP_SAMPLES, inventory.PESSIMISTIC_VALUE)
        return history[np.subtract(CHECKPOINTS, 1)]

    @jax.jit
    def evaluate(key: jax.Array, history: jax.Array) -> jax.Array:
        planner, start = recipe(key)[0], Inventory().reset(key)[0]

        def score(weights: jax.Array) -> jax.Array:
            return _mean_return(lambda key: planner.play(weights, key, start, STEPS, DECISION_SAMPLES), key)

        return jax.lax.map(score, history)

    compiled, returns, seconds = jax.jit(plan).lower(keys[0]).compile(), [], []
    for key in keys:
        began = time.perf_counter()
        history = compiled(key).block_until_ready()
        seconds.append(time.perf_counter() - began)
        returns.append(np.asarray(evaluate(key, history)))
    return np.array(returns), np.array(seconds)


def _mean_return(episode: Any, key: jax.Array) -> jax.Array:
    return jax.lax.map(episode, jax.random.split(jax.random.fold_in(key, 3), EPISODES)).mean()


def _summary(returns: np.ndarray) -> str:
    mean, low, _ = interval(returns)
    return f"{mean:.0f} ± {mean - low:.0f}"
