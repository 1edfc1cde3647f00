"""Planning shortens Dyna-Q's learning, and a bonus finds what has changed (Sutton and Barto 2018, chapter 8)."""

from typing import Any

import numpy as np

from ...agents.tabular.recipes import dyna_q, q_learning
from ...agents.tabular.settings import DynaSettings
from ...envs.protocols import Specs
from ...envs.tasks.rooms import blocking_maze, dyna_maze, shortcut_maze
from ..trials import run_trials
from .figure import Figure, band, interval, panels

SEEDS, EPISODES, TICKS = 50, 50, 20_000
SHORTEST, SOLVED = 14, 25  # steps. ε-greedy play of the best policy takes about 17.
KAPPA, EVERY = 1e-3, 50


def make() -> Figure:
    plot, (steady, blocking, shortcut) = panels(1, 3, size=(4.6, 3.9))
    rows, findings = _episodes(steady)
    for axes, name, maze in (blocking, "Blocking maze", blocking_maze()), (shortcut, "Shortcut maze", shortcut_maze()):
        goals = []
        for label, bonus in ("Dyna-Q", 0.0), ("Dyna-Q+", KAPPA):
            agent = dyna_q(Specs.of(maze), DynaSettings(step_size=1.0, planning_steps=50, bonus=bonus))
            totals = np.cumsum(run_trials(agent, maze, maze.time_limit, SEEDS).rewards, -1)
            steps = np.arange(EVERY, maze.time_limit + 1, EVERY)
            rows += [{"panel": name} | row for row in band(axes, steps, totals[:, steps - 1], label)]
            goals.append(f"{label} {_with_interval(totals[:, -1] - totals[:, maze.change_at])}")
        axes.axvline(maze.change_at, color="0.5", linestyle=":", label="the walls move")
        axes.set(title=name, xlabel="steps", ylabel="goals reached")
        axes.legend()
        findings.append(f"{name}, goals after the change: {', '.join(goals)}.")
    return Figure(plot, rows, findings)


def _episodes(axes: Any) -> tuple[list[dict[str, Any]], list[str]]:
    maze, rows, needed = dyna_maze(), [], []
    specs = Specs.of(maze)
    agents = {
        "no planning": q_learning(specs),
        "5 planning steps": dyna_q(specs, DynaSettings(planning_steps=5)),
        "50 planning steps": dyna_q(specs, DynaSettings(planning_steps=50)),
        "5, prioritized, α = 1": dyna_q(specs, DynaSettings(step_size=1.0, planning_steps=5, sweeping="prioritized")),
    }
    for label, agent in agents.items():
        ticks = TICKS if label == "no planning" else TICKS // 2
        _, lengths = run_trials(agent, maze, ticks, SEEDS).episodes(EPISODES)
        rows += [{"panel": "Dyna maze"} | row for row in band(axes, np.arange(1, EPISODES + 1), lengths, label)]
        short = np.flatnonzero(lengths.mean(0) < SOLVED)
        needed.append(f"{label}: {short[0] + 1 if len(short) else 'never'}")
    axes.axhline(SHORTEST, color="0.5", linestyle=":", label="shortest path")
    axes.set(title=f"Dyna maze, {SEEDS} seeds", xlabel="episode", ylabel="steps in the episode", yscale="log")
    axes.legend()
    return rows, [f"First episode with a mean under {SOLVED} steps: {'; '.join(needed)}."]


def _with_interval(samples: np.ndarray) -> str:
    mean, low, high = interval(samples)
    return f"{mean:.0f} ({low:.0f} to {high:.0f})"
