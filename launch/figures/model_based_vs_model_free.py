"""Dreamer, MuZero and R2D2 on CartPole, each with its own preset, on one axis of steps."""

import tempfile
from pathlib import Path

import numpy as np

from ..api import train_seeds
from ..reports.runs import read_run
from .figure import Figure, band, panels

AGENTS = ("dreamer_v3", "muzero", "r2d2")
POINTS = 15
GOOD = 400


def curve(folder: Path, steps: np.ndarray) -> np.ndarray:
    """Training returns at these steps. The first episode's stands for the time before it has ended."""
    run = read_run(folder, print)
    return np.nan_to_num(run.returns_at(steps), nan=run.train[0, 1])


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
