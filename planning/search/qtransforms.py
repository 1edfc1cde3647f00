"""Q transforms in mctx's form, and what the engines need to know about them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx

QTransform = Callable[[Any, Any], Any]

_LOCAL = (mctx.qtransform_by_min_max, mctx.qtransform_by_parent_and_siblings, mctx.qtransform_completed_by_mix_value)


def qtransform_by_tree_min_max(tree: Any, node_index: Any, *, epsilon: float = 1e-8) -> jax.Array:
    """MuZero's normalisation: Q rescaled by its minimum and maximum over the whole tree.

    Args:
        tree: an unbatched `mctx.Tree`.
        node_index: the node whose actions are scored.
        epsilon: the smallest range that Q is divided by.

    Returns:
        `[A]` values in [0, 1]. Unvisited actions get 0.
    """
    # Each node but the root has one edge into it, so this reads N edges and not N × A.
    edges = tree.parents, tree.action_from_parent
    qvalues = tree.children_rewards[edges] + tree.children_discounts[edges] * tree.node_values
    exists = tree.parents != mctx.Tree.NO_PARENT
    low = jnp.min(jnp.where(exists, qvalues, jnp.inf))
    high = jnp.max(jnp.where(exists, qvalues, -jnp.inf))
    # The clip keeps a rounding difference from being magnified by a range of zero.
    above_low = jnp.clip(tree.qvalues(node_index), low, high) - low
    return jnp.where(tree.children_visits[node_index] > 0, above_low / jnp.maximum(high - low, epsilon), 0)


def is_local(qtransform: QTransform) -> bool:
    """Whether `qtransform` is known to read nothing but the node that it scores."""
    while isinstance(qtransform, functools.partial):
        qtransform = qtransform.func
    return qtransform in _LOCAL
