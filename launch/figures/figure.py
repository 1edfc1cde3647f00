"""What every figure shares: its panels, intervals over seeds, grids, and writing the plot beside its data."""

import csv
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
import scipy.stats
from matplotlib import colormaps

WALLS = "0.35"


@dataclasses.dataclass(frozen=True)
class Figure:
    """What a figure's `make()` returns."""

    plot: matplotlib.figure.Figure
    rows: Sequence[Mapping[str, Any]]  # the data, a row of the CSV each. A row may lack some columns.
    findings: Sequence[str] = ()  # lines to print, computed from the data

    def write(self, stem: Path) -> None:
        """Writes `stem.png` and `stem.csv`."""
        self.plot.savefig(f"{stem}.png", dpi=130)
        with open(f"{stem}.csv", "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, dict.fromkeys(column for row in self.rows for column in row))
            writer.writeheader()
            writer.writerows(self.rows)


def panels(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5, 3.8), title: str = ""
) -> tuple[matplotlib.figure.Figure, Any]:
    """A plot that needs no display, and its axes as `subplots` gives them. `size` is one panel's, in inches."""
    plot = matplotlib.figure.Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    if title:
        plot.suptitle(title)
    axes = plot.subplots(rows, columns)
    for panel in plot.axes:
        panel.spines[["top", "right"]].set_visible(False)
    return plot, axes


def interval(samples: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over the first axis, of seeds, and the ends of its 95% t interval."""
    samples = np.asarray(samples, float)
    mean, count = samples.mean(0), len(samples)
    half = scipy.stats.t.ppf(0.975, count - 1) * samples.std(0, ddof=1) / np.sqrt(count) if count > 1 else 0
    return mean, mean - half, mean + half


def band(axes: Any, x: Any, samples: Any, label: str, **style: Any) -> list[dict[str, Any]]:
    """Draws the `interval` of `[seeds, len(x)]` samples. Returns its rows: series, x, mean, low, high and seeds."""
    mean, low, high = interval(samples)
    (line,) = axes.plot(x, mean, label=label, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    points = zip(np.asarray(x).tolist(), mean, low, high, strict=True)
    return [
        {"series": label, "x": x, "mean": m, "low": lo, "high": hi, "seeds": len(samples)} for x, m, lo, hi in points
    ]


def draw_grid(axes: Any, grid: Any, title: str = "", colours: str = "viridis", **style: Any) -> Any:
    """Shows `[height, width]` numbers, such as `Maze.grid` gives, with NaN as walls. Returns the image."""
    axes.set_axis_off()
    axes.set_title(title, fontsize=10)
    return axes.imshow(grid, cmap=colormaps[colours].with_extremes(bad=WALLS), interpolation="nearest", **style)
