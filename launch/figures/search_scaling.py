"""How the play of one trained MuZero changes with the length of its search."""

import tempfile

import numpy as np

from ..api import train_seeds
from ..trained import match
from .figure import Figure, band, panels

TRAINED_WITH = 32


def make(steps: int = 70_000, seeds: int = 3, budgets: tuple[int, ...] = (1, 2, 4, 8, 32, 128)) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        # Stopped early, since a fully trained one has nothing left to find in so small a game.
        settings = {
            "agent.simulations": TRAINED_WITH,
            "agent.opening_moves": 9,
            "replay.capacity": 30_000,
            "loop.eval_episodes": 0,
        }
        runs = train_seeds(
            "gumbel_muzero", "pgx/tic_tac_toe", range(seeds), steps=steps, out=folder, overrides=settings
        )
        scores = np.array(
            [
                [match(run.directory, "random", games=2048, simulations=n)["random"].score for n in budgets]
                for run in runs
            ]
        )
    plot, axes = panels(size=(6, 4.2))
    rows = band(axes, budgets, scores, "gumbel_muzero", marker="o")
    axes.axvline(TRAINED_WITH, color="0.5", linestyle=":", label="as trained")
    axes.set(xscale="log", xlabel="simulations in evaluation", ylabel="score against random play")
    axes.set(title=f"Gumbel MuZero on tic-tac-toe after {steps:,} steps", xticks=budgets, xticklabels=budgets)
    axes.legend()
    findings = [
        f"{n} simulations: {', '.join(f'{s:.3f}' for s in row)}" for n, row in zip(budgets, scores.T, strict=True)
    ]
    return Figure(plot, rows, findings)
