"""Composed option models solve the Towers of Hanoi in N + 1 iterations, where sweeps take 2^N."""

import jax

from ...envs.tasks.hanoi import disc_subgoals, hanoi
from ...planning import option_option_model_iteration, value_iteration
from .figure import Figure, panels

SUBGOAL_VALUE, FLOOR = 1e6, -1e4
PUBLISHED = {  # Silver and Ciosek, ICML 2012 (arXiv 1206.6473), table 3: deterministic Hanoi, 1 to 12 discs
    "value iteration": (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096),
    "option-option model iteration": (2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13),
}


def iterations(discs: int) -> dict[str, int]:
    """The flat count includes the sweep that changes nothing. The composed one ends at the first exact values."""
    mdp = hanoi(discs).mdp
    with jax.enable_x64(True):
        flat = value_iteration(mdp, 1.0, 1e-4)
    composed = option_option_model_iteration(mdp, 1.0, SUBGOAL_VALUE * disc_subgoals(discs), FLOOR)
    return dict(zip(PUBLISHED, (int(flat.iterations), composed.iterations), strict=True))


def make(most_discs: int = 10) -> Figure:
    sizes = range(1, most_discs + 1)
    measured = [iterations(discs) for discs in sizes]
    plot, axes = panels(size=(6, 4.2))
    rows, findings = [], []
    for method, published in PUBLISHED.items():
        counts, published = [count[method] for count in measured], published[:most_discs]
        axes.plot(sizes, counts, ".-", label=method)
        axes.plot(sizes, published, "ko", fillstyle="none", markersize=9, label="published" if rows else "")
        points = zip(sizes, counts, published, strict=True)
        rows += [{"method": method, "discs": n, "iterations": ours, "published": theirs} for n, ours, theirs in points]
        verdict = "as published" if tuple(counts) == published else f"published: {published}"
        findings.append(f"{method}: {', '.join(map(str, counts))} iterations ({verdict}).")
    axes.set_yscale("log", base=2)
    axes.set(title="Towers of Hanoi (Silver and Ciosek 2012)", xlabel="discs", ylabel="iterations", xticks=sizes)
    axes.legend()
    return Figure(plot, rows, findings)
