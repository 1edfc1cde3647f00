"""The successor representation of a random walk in four rooms: fields that stop at walls, and their eigenvectors."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.gvf import Horde, evaluate, successor_representation
from ...envs.protocols import Specs
from ...envs.tasks.maze import maze
from ...envs.tasks.rooms import FOUR_ROOMS
from ..trials import run_trials
from .figure import Figure, band, draw_grid, panels

DISCOUNT, SEEDS, TICKS, EVERY = 0.95, 8, 200_000, 5000
CELLS, EIGENVECTORS = ((3, 3), (5, 5), (3, 6), (9, 11)), (1, 3, 6, 15)


def make() -> Figure:
    rooms = maze(FOUR_ROOMS.replace("G", "."))
    question = successor_representation(None, rooms.mdp.num_states, DISCOUNT)
    exact = np.asarray(evaluate(rooms.mdp, question).values)

    def error(state: Any) -> jax.Array:
        return jnp.linalg.norm(state.params[:, 0] - exact) / np.linalg.norm(exact)

    horde = Horde(Specs.of(rooms), question, step_size=lambda steps: 0.3 / (1 + steps / 10_000))
    trials = run_trials(horde, rooms, TICKS, SEEDS, measure=error, every=EVERY)
    learned, errors = np.asarray(trials.state.params[0, :, 0]), np.asarray(trials.measured)

    plot, grid = panels(3, len(CELLS) + 2, size=(2.1, 2.3), title="The successor representation of a random walk")
    vectors, rows = np.linalg.eigh(exact + exact.T)[1][:, ::-1], []
    for (exact_axes, learned_axes, vector_axes), cell, rank in zip(grid.T, CELLS, EIGENVECTORS, strict=False):
        state = rooms.state_at(*cell)
        scale, reach = {"vmin": 0, "vmax": exact[:, state].max()}, np.abs(vectors[:, rank]).max()
        for axes, title, values, style in (
            (exact_axes, f"exact field of {cell}", exact[:, state], scale),
            (learned_axes, f"learned field of {cell}", learned[:, state], scale),
            (
                vector_axes,
                f"eigenvector {rank}",
                vectors[:, rank],
                {"colours": "RdBu_r", "vmin": -reach, "vmax": reach},
            ),
        ):
            draw_grid(axes, rooms.grid(values), title, **style)
            cells = zip(rooms.cells.tolist(), values, strict=True)
            rows += [{"series": title, "row": r, "column": c, "value": value} for (r, c), value in cells]
    for axes in grid[:, -2:].flat:
        axes.remove()
    curve = plot.add_subplot(grid[0, 0].get_gridspec()[:, -2:])
    rows += band(curve, np.arange(EVERY, TICKS + 1, EVERY), errors, "relative error")
    curve.set(title=f"Learning by TD, {SEEDS} seeds", xlabel="ticks", ylabel="relative error of the matrix", ylim=0)
    curve.locator_params("x", nbins=4)
    curve.spines[["top", "right"]].set_visible(False)
    spread = f"{errors[:, -1].min():.1%} to {errors[:, -1].max():.1%}"
    return Figure(plot, rows, [f"After {TICKS:,} ticks the learned matrices are {spread} from the exact one."])
