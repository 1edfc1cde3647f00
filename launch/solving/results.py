"""A solution as text, JSON, a table, arrays or a picture."""

import csv
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from ...planning.exact.bounds import Solution
from ..tables import no_formula
from .problem import Problem

FORMAT = 1
ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}
PRINTED_STATES, PRINTED_COLUMNS, PRINTED_SIDE, DRAWN_SIDE = 1000, 16, 120, 60


def describe(problem: Problem, solution: Solution, discount: float, tolerance: float) -> str:
    mdp, values, decimals = problem.mdp, solution.values, max(0, round(-math.log10(tolerance)))
    bound = f"within {solution.error_bound:.2g} of optimal"
    bound = bound if math.isfinite(solution.error_bound) else "settled, with no error bound at this discount"
    lines = [f"{mdp.num_states:,} states, discount {discount}: {bound}. Iterations: {solution.iterations:,}."]
    if len(problem.starts):
        lines.append(f"Value at the start: {values[problem.starts].mean():.{decimals}f}")
    if problem.symbols is not None and max(problem.symbols.shape) <= PRINTED_SIDE:
        lines += ["", *map(" ".join, _arrows(problem, solution))]
        if problem.symbols.shape[1] <= PRINTED_COLUMNS:
            cells = problem.grid([f"{value:.{min(decimals, 3)}f}" for value in values], "#")
            width = max(map(len, cells.ravel()))
            return "\n".join([*lines, "", *(" ".join(cell.rjust(width) for cell in row) for row in cells)])
    shown = mdp.num_states if mdp.num_states <= PRINTED_STATES else 20
    rows = [("state", "value", "action")]
    for state, value, action in _rows(problem, solution)[:shown]:
        rows.append((_printable(state), f"{value:.{decimals}f}", "(terminal)" if action == "" else _printable(action)))
    widths = [max(len(row[column]) for row in rows) for column in range(2)]
    lines += ["", *(f"{state:{widths[0]}}  {value:>{widths[1]}}  {action}" for state, value, action in rows)]
    if shown < mdp.num_states:
        lines.append(f"and {mdp.num_states - shown:,} more. --out FILE.csv writes them all.")
    return "\n".join(lines)


def as_json(problem: Problem, solution: Solution, discount: float) -> str:
    """`policy` holds a table's own action names, and otherwise action numbers. JSON has no infinity: that is null."""
    own_names = problem.action_numbers is not None
    states, terminal = problem.states(), np.flatnonzero(problem.mdp.terminal).tolist()
    policy: list[Any] = solution.policy.tolist()
    if own_names:
        policy = [None if action == "" else action for _, _, action in _rows(problem, solution)]
    result = {
        "format": FORMAT,
        "discount": discount,
        "converged": solution.converged,
        "error_bound": _finite(solution.error_bound),
        "iterations": solution.iterations,
        "states": states,
        "values": list(map(_finite, solution.values.tolist())),
        "policy": policy,
        "actions": problem.action_names,
        "terminal": [states[state] for state in terminal],
    }
    return json.dumps(result)


def write(path: Path, problem: Problem, solution: Solution, discount: float) -> None:
    """By the file's suffix. It never replaces a file."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        arrays: dict[str, Any] = solution._asdict() | {"format": FORMAT, "discount": discount}
        if problem.action_numbers is not None:
            states, _, actions = zip(*_rows(problem, solution), strict=True)
            arrays |= {"states": np.array(states), "policy": np.array(actions)}
        with path.open("xb") as file:
            return np.savez(file, **arrays)
    with path.open("x", newline="", encoding="utf-8") as file:
        if suffix == ".json":
            return print(as_json(problem, solution, discount), file=file)
        header, rows = ["state", "value", "action"], _rows(problem, solution)
        if problem.symbols is not None:
            cells = np.argwhere(problem.symbols != "#").tolist()
            header, rows = [*header, "row", "column"], [(*row, *cell) for row, cell in zip(rows, cells, strict=True)]
        csv.writer(file).writerows([header, *(map(no_formula, row) for row in rows)])


def draw(path: Path, problem: Problem, solution: Solution, discount: float) -> None:
    """The values of a grid as colours, with the policy's arrows where there is room."""
    from ..figures.figure import draw_grid, panels

    grid = problem.grid(solution.values, np.nan)
    plot, axes = panels(size=(8, min(8, 1.2 + 6.5 * grid.shape[0] / grid.shape[1])))
    plot.colorbar(draw_grid(axes, grid, f"Optimal values and policy at discount {discount}"), label="value", shrink=0.8)
    if max(grid.shape) <= DRAWN_SIDE:
        size, middle = min(22, 280 / max(grid.shape)), (solution.values.min() + solution.values.max()) / 2
        for (row, column), arrow in np.ndenumerate(_arrows(problem, solution)):
            if arrow != "#":
                colour = "black" if grid[row, column] > middle else "white"
                axes.text(column, row, arrow, ha="center", va="center", fontsize=size, color=colour)
    with path.open("xb") as file:
        plot.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def _rows(problem: Problem, solution: Solution) -> list[tuple[Any, ...]]:
    actions = zip(problem.actions(solution.policy), problem.mdp.terminal.tolist(), strict=True)
    actions = ["" if terminal else action for action, terminal in actions]
    return list(zip(problem.states(), solution.values.tolist(), actions, strict=True))


def _arrows(problem: Problem, solution: Solution) -> np.ndarray:
    symbols: Any = problem.symbols
    arrows = problem.grid([ARROWS[str(action)] for action in problem.actions(solution.policy)], "#")
    return np.where(np.isin(symbols, ("G", "H")), symbols, arrows)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None


def _printable(name: int | str) -> str:
    return str(name) if str(name).isprintable() else repr(name)
