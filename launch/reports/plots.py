"""A report's plots, as PNGs."""

import io
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from .analysis import Report
from .formats import SIGNATURE, printable
from .results import Curve, Method
from .statistics import AGGREGATES, Estimate

DPI = 150
PANELS_IN_A_ROW = 5
MOST_PANELS = 60
STYLE = {
    "text.parse_math": False,  # names come from users
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "legend.frameon": False,
}


def draw(report: Report) -> dict[str, bytes]:
    """The plots that this report has the data for, by their keys in `formats.PLOT_TITLES`."""
    pictures = {}
    with matplotlib.rc_context(STYLE):  # pyright: ignore[reportArgumentType]
        for name, figure in _figures(report):
            figure.savefig(png := io.BytesIO(), format="png", dpi=DPI, metadata={"Software": SIGNATURE})
            pictures[name] = png.getvalue()
    return pictures


def _figures(report: Report) -> Iterator[tuple[str, Figure]]:
    colours = matplotlib.colormaps["tab10"]
    styles = {
        method.label: {
            "color": colours(index % 10),
            "linestyle": "--" if method.is_published else "-:"[index // 10 % 2],
        }
        for index, method in enumerate(report.methods)
    }
    if any(method.curves for method in report.methods):
        yield "curves_steps", _curves(report, styles, lambda curve: curve.steps, "simulator steps")
    if hours := [c.hours[-1] for method in report.methods for c in method.curves.values() if c.hours is not None]:
        unit, per_hour = ("hours", 1) if max(hours) > 1 else ("minutes", 60)

        def time_of(curve: Curve) -> Any:
            return None if curve.hours is None else per_hour * curve.hours

        yield "curves_hours", _curves(report, styles, time_of, f"{unit}, with compiling")
    if report.scale:
        yield "aggregates", _aggregates(report, styles, report.scale.summary)
        yield "profiles", _profiles(report, styles, report.scale.shown_as, report.scale.summary)
    if report.improvements:
        yield "improvement", _improvement(report, styles)


def _curves(report: Report, styles: Mapping[str, Any], x_of: Callable[[Curve], Any], x_label: str) -> Figure:
    panels: dict[str, dict[str, Curve]] = {}
    for method in report.methods:
        if overall := _over_tasks(report, method):
            panels.setdefault("median task, normalised", {})[method.label] = overall
    panels |= {task: {m.label: m.curves[task] for m in report.methods if task in m.curves} for task in report.tasks}
    panels = {title: {k: c for k, c in curves.items() if x_of(c) is not None} for title, curves in panels.items()}
    shown = [(title, curves) for title, curves in panels.items() if curves][:MOST_PANELS]

    columns, rows = min(len(shown), PANELS_IN_A_ROW), math.ceil(len(shown) / PANELS_IN_A_ROW)
    size = (max(7, 2.3 * columns), 3.2 if columns < 4 else 1.8 * rows + 1)
    figure = Figure(size, layout="constrained")
    for index, (title, curves) in enumerate(shown):
        axes = figure.add_subplot(rows, columns, index + 1, title=_short(title))
        for label, curve in curves.items():
            axes.plot(x_of(curve), curve.mean, **styles[label])
            axes.fill_between(x_of(curve), curve.least, curve.most, color=styles[label]["color"], alpha=0.15, lw=0)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        if axes.get_xlim()[1] > 1000:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.supxlabel(f"{x_label}; lines are means over seeds, and bands span the seeds", fontsize=9)
    figure.supylabel("training return", fontsize=9)
    _legend(figure, {label: styles[label] for _, curves in shown for label in curves})
    return figure


def _over_tasks(report: Report, method: Method) -> Curve | None:
    """The median over tasks of the normalised curves, if the method has all the tasks at one budget."""
    curves, scale = method.curves, report.scale
    if scale is None or len(curves) < max(3, len(report.tasks)) or len({c.steps[-1] for c in curves.values()}) > 1:
        return None
    steps = next(iter(curves.values())).steps
    returns = [scale.normalise(task, np.interp(steps, curve.steps, curve.mean)) for task, curve in curves.items()]
    median, hours = np.median(returns, 0) * scale.shown_as, [c.hours for c in curves.values() if c.hours is not None]
    return Curve(steps, np.mean(hours, 0) if hours else None, median, median, median)


def _aggregates(report: Report, styles: Mapping[str, Any], units: str) -> Figure:
    figure = Figure((11, 1.1 + 0.3 * len(report.methods)), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(AGGREGATES), sharey=True), AGGREGATES, strict=True):
        _intervals(axes, [(_short(label), each[name], styles[label]) for label, each in report.aggregates.items()])
        axes.update_datalim([(0, 0), (1, 0)])
        axes.set_title("IQM" if name == "iqm" else name.replace("_", " "))
    figure.supxlabel(units, fontsize=9)
    return figure


def _profiles(report: Report, styles: Mapping[str, Any], shown_as: float, units: str) -> Figure:
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel=units, ylabel="fraction of runs above this score", ylim=(-0.02, 1.02))
    thresholds, profiles = report.profiles()
    for label, (fraction, low, high) in profiles.items():
        axes.plot(thresholds * shown_as, fraction, **styles[label])
        if low is not None:
            axes.fill_between(thresholds * shown_as, low, high, color=styles[label]["color"], alpha=0.15, lw=0)
    _legend(figure, styles)
    return figure


def _improvement(report: Report, styles: Mapping[str, Any]) -> Figure:
    figure = Figure((7, 0.9 + 0.3 * len(report.improvements)), layout="constrained")
    axes = figure.add_subplot(xlim=(-0.03, 1.03), xlabel="probability")
    axes.axvline(0.5, color="0.5", lw=1)
    _intervals(axes, [(f"{_short(of)} > {_short(over)}", p, styles[of]) for of, over, p in report.improvements])
    return figure


def _intervals(axes: Any, rows: list[tuple[str, Estimate, Any]]) -> None:
    for row, (_, (value, low, high), style) in enumerate(rows):
        axes.plot(value, row, "o", color=style["color"])
        if low is not None:
            axes.plot([low, high], [row, row], color=style["color"], lw=7, alpha=0.35, solid_capstyle="butt")
    axes.set_yticks(range(len(rows)), [label for label, _, _ in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.08)


def _legend(figure: Figure, styles: Mapping[str, Any]) -> None:
    labels = [f" {_short(label)}" for label in styles]  # matplotlib hides a label that starts with an underscore
    columns = max(1, int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, labels)))))
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(labels) - 1) // columns))
    figure.legend(
        [Line2D([], [], **style) for style in styles.values()], labels, loc="outside upper center", ncols=columns
    )


def _short(name: str, most: int = 48) -> str:
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
