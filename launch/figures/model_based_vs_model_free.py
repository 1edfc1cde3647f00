"""Dreamer, MuZero and R2D2 on CartPole, each with its own preset, on one axis of steps."""

import json
import tempfile
from pathlib import Path

import numpy as np

from ..api import train_seeds
from .figure import Figure, band, panels

AGENTS = ("dreamer_v3", "muzero", "r2d2")
POINTS = 15
GOOD = 400


def curve(folder: Path, steps: np.ndarray) -> np.ndarray:
    """The mean return of the training episodes that ended since the last point. With none, the last value stays."""
    episodes = [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]
    ended, returns = np.array([(row["agent_steps"], row["return"]) for row in episodes if row["kind"] == "train"]).T
    point, means = np.searchsorted(steps, ended), [returns[0]]
    for index in range(len(steps)):
        means.append(returns[point == index].mean() if (point == index).any() else means[-1])
    return np.array(means[1:])


def make(seeds: int = 3, steps: int | None = None) -> Figure:
    plot, axes = panels(size=(6.5, 4.2))
    rows, findings = [], []
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as folder:
            runs = train_seeds(agent, "cartpole", range(seeds), steps=steps, out=folder)
            points = np.geomspace(1000, min(run.agent_steps for run in runs), POINTS).round()
            curves = np.array([curve(run.directory, points) for run in runs])
        rows += band(axes, points, curves, agent)
        reached = ", ".join(f"{points[row >= GOOD][0]:,.0f}" if (row >= GOOD).any() else "never" for row in curves)
        final = ", ".join(f"{run.mean_return:.0f}" for run in runs)
        findings.append(f"{agent}: training returns reach {GOOD} by step {reached}; evaluation gives {final}.")
    axes.set(xscale="log", ylim=(0, 520), title="CartPole", xlabel="agent steps", ylabel="return in training")
    axes.legend()
    return Figure(plot, rows, findings)
