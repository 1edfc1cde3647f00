"""One trained MuZero plays better the longer it searches, also beyond what it was trained with."""

import tempfile

import numpy as np

from ..api import train_seeds
from ..trained import match
from .figure import Figure, band, panels

TRAINED_WITH = 25


def make(steps: int = 150_000, seeds: int = 3, budgets: tuple[int, ...] = (1, 4, 10, 25, 64, 160)) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"agent.simulations": TRAINED_WITH, "agent.width": 64, "loop.eval_episodes": 0}
        runs = train_seeds("muzero", "pgx/tic_tac_toe", range(seeds), steps=steps, out=folder, overrides=settings)
        scores = np.array(
            [
                [match(run.directory, "random", games=512, simulations=n)["random"].score for n in budgets]
                for run in runs
            ]
        )
    plot, axes = panels(size=(6, 4.2))
    rows = band(axes, budgets, scores, "muzero", marker="o")
    axes.axvline(TRAINED_WITH, color="0.5", linestyle=":", label="as trained")
    axes.set(xscale="log", xlabel="simulations in evaluation", ylabel="score against random play")
    axes.set(title=f"MuZero on tic-tac-toe after {steps:,} steps", xticks=budgets, xticklabels=budgets)
    axes.legend()
    findings = [
        f"{n} simulations: {', '.join(f'{s:.3f}' for s in row)}" for n, row in zip(budgets, scores.T, strict=True)
    ]
    return Figure(plot, rows, findings)
