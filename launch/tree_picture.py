"""A search tree as a picture."""

import os
from typing import Any

import jax
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

LABELLED = 40  # the most visited nodes


def draw_search_tree(tree: Any, path: str | os.PathLike[str], index: int = 0) -> None:
    """Draws tree `index` of an `mctx.Tree`, in the format that `path` names. Colour is Q, and width is visits."""
    names = "parents", "action_from_parent", "node_visits", "node_values", "children_rewards", "children_discounts"
    parents, actions, visits, values, rewards, discounts = (
        jax.device_get(getattr(tree, name)[index]) for name in names
    )
    nodes = np.flatnonzero(visits)
    qvalues = np.where(parents >= 0, rewards[parents, actions] + discounts[parents, actions] * values, values)
    x, depth = _lay_out(parents, actions, nodes)

    figure = Figure((np.clip(x.max() * 0.45 + 2, 6, 24), np.clip(depth.max() * 0.8 + 1.5, 3, 14)), layout="constrained")
    axes, share = figure.subplots(), visits / visits[0]
    edges = [[(x[node], -depth[node]), (x[parents[node]], -depth[parents[node]])] for node in nodes[1:]]
    axes.add_collection(LineCollection(edges, linewidths=0.5 + 6 * share[nodes[1:]], colors="0.75", zorder=0))
    dots = axes.scatter(x[nodes], -depth[nodes], 40 + 300 * share[nodes], qvalues[nodes], cmap="viridis")
    for node in nodes[1:][np.argsort(-visits[nodes[1:]], kind="stable")[:LABELLED]]:
        label = f"{actions[node]} ({visits[node]})"
        axes.annotate(label, (x[node], -depth[node]), (0, -15), textcoords="offset points", ha="center", fontsize=7)
    axes.set_title(f"{visits[0] - 1} simulations. Labels are action (visits).")
    axes.margins(0.05, 0.15)
    axes.set_axis_off()
    figure.colorbar(dots, label="Q, for the player who chose the action", shrink=0.8)
    figure.savefig(path, dpi=150)


def _lay_out(parents: np.ndarray, actions: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node stands over the middle of its leaves. A parent's index is below its children's."""
    leaves, left, depth = np.zeros(len(parents)), np.zeros(len(parents)), np.zeros(len(parents), int)
    for node in nodes[::-1]:
        leaves[node] = max(leaves[node], 1)
        leaves[parents[node]] += leaves[node] * (node > 0)
    for node in nodes:
        children = np.flatnonzero(parents == node)
        children = children[np.argsort(actions[children])]
        left[children], depth[children] = left[node] + np.cumsum(leaves[children]) - leaves[children], depth[node] + 1
    return left + leaves / 2, depth
