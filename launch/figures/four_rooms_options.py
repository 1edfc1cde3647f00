"""Values spread cell by cell with actions, and room by room with options (Sutton, Precup and Singh 1999)."""

import numpy as np
from matplotlib.colors import PowerNorm

from ...envs.tasks.rooms import four_rooms
from ...planning import finite_horizon, hallway_options, join, option_models, primitive_models, solve
from .figure import Figure, draw_grid, panels

DISCOUNT = 0.9
SHOWN, SWEEPS, TOLERANCE = (1, 2, 3, 4, 8), 100, 0.01


def make() -> Figure:
    rooms = four_rooms()
    actions = primitive_models(rooms.mdp, DISCOUNT)
    options = option_models(rooms.mdp, hallway_options(rooms, DISCOUNT), DISCOUNT)
    exact, live = solve(rooms.mdp, DISCOUNT, 1e-8).values, ~rooms.mdp.terminal
    plot, grid = panels(3, len(SHOWN), size=(2.2, 2.3), title="Four rooms: values after each sweep")
    rows, findings, scale = [], [], PowerNorm(0.5, 0, 1)
    sets = {"actions": actions, "options": options, "both": join(actions, options)}
    for (name, models), line in zip(sets.items(), grid, strict=True):
        iterates = np.asarray(finite_horizon(models, SWEEPS).values)[::-1]
        for sweep, axes in zip(SHOWN, line, strict=True):
            draw_grid(axes, rooms.grid(iterates[sweep]), f"{name}, sweep {sweep}", norm=scale)
            axes.text(*rooms.cells[~live][0, ::-1], "G", color="white", ha="center", va="center", fontsize=8)
            cells = zip(rooms.cells.tolist(), iterates[sweep], strict=True)
            rows += [{"models": name, "sweep": sweep, "row": r, "column": c, "value": value} for (r, c), value in cells]
        errors = np.abs(iterates - exact).max(-1)
        close = np.flatnonzero(errors < TOLERANCE)
        ending = f"within {TOLERANCE} of optimal after {close[0]}" if len(close) else f"it stays {errors[-1]:.3f} short"
        findings.append(
            f"{name}: every state has a value after {(iterates[:, live] > 0).all(-1).argmax()} sweeps; {ending}."
        )
    plot.colorbar(grid[0, 0].images[0], ax=grid, shrink=0.6, label="value")
    return Figure(plot, rows, findings)
