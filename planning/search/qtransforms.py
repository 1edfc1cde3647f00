"""Q transforms in mctx's form, and what the engines need to know about them."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mctx

QTransform = Callable[[Any, Any], Any]

IMPOSSIBLE = float(jnp.finfo(jnp.float32).min)
"""The logit of an action that must not be taken. It is finite, so that a softmax is never NaN."""


def qtransform_by_tree_min_max(tree: Any, node_index: Any, *, epsilon: float = 1e-8) -> jax.Array:
    """MuZero's normalisation: Q rescaled by its minimum and maximum over the whole tree.

    Args:
        tree: an unbatched `mctx.Tree`.
        node_index: the node whose actions are scored.
        epsilon: the smallest range that Q is divided by.

    Returns:
        `[A]` values in [0, 1]. Unvisited actions get 0.
    """
    return jnp.where(tree.children_visits[node_index] > 0, _within_tree(tree, tree.qvalues(node_index), epsilon), 0)


def qtransform_by_mean_q(tree: Any, node_index: Any, *, epsilon: float = 0.01) -> jax.Array:
    """EfficientZero's: as `qtransform_by_tree_min_max`, but an unvisited action gets the mean Q of its siblings.

    The node's own value counts as one more sibling.
    """
    qvalues, visited = tree.qvalues(node_index), tree.children_visits[node_index] > 0
    mean = (tree.raw_values[node_index] + jnp.where(visited, qvalues, 0).sum()) / (1 + visited.sum())
    return _if_possible(tree, node_index, _within_tree(tree, jnp.where(visited, qvalues, mean), epsilon))


def qtransform_by_outcome(tree: Any, node_index: Any) -> jax.Array:
    """AlphaGo Zero's, for games that pay from −1 to 1: (Q + 1) / 2, where an unvisited action counts as a draw."""
    qvalues = jnp.where(tree.children_visits[node_index] > 0, tree.qvalues(node_index), 0)
    return _if_possible(tree, node_index, (qvalues + 1) / 2)


class QRange(NamedTuple):
    """Over the edges of a tree. If it has none, `low` is above `high`."""

    low: jax.Array
    high: jax.Array


def q_range(tree: Any) -> QRange:
    """Of an unbatched tree. A view of one node carries its whole tree's, in place of embeddings."""
    if isinstance(tree.embeddings, QRange):
        return tree.embeddings
    # Each node but the root has one edge into it, so this reads N edges and not N × A.
    edges = tree.parents, tree.action_from_parent
    qvalues = tree.children_rewards[edges] + tree.children_discounts[edges] * tree.node_values
    exists = tree.parents != mctx.Tree.NO_PARENT
    return QRange(jnp.min(jnp.where(exists, qvalues, jnp.inf)), jnp.max(jnp.where(exists, qvalues, -jnp.inf)))


def _within_tree(tree: Any, values: jax.Array, epsilon: float) -> jax.Array:
    low, high = q_range(tree)
    # The clip keeps a rounding difference from being magnified by a range of zero.
    return jnp.where(low <= high, (jnp.clip(values, low, high) - low) / jnp.maximum(high - low, epsilon), 0)


def _if_possible(tree: Any, node_index: Any, scores: jax.Array) -> jax.Array:
    """A prior of zero does not keep PUCT from an action whose Q looks good."""
    return jnp.where(tree.children_prior_logits[node_index] > IMPOSSIBLE, scores, -1)


Reach = Literal["node", "range", "tree"]
"""What a rule reads: only the node that it scores, that and the tree's `q_range`, or anything."""

_REACHES: tuple[tuple[Callable[..., Any], Reach], ...] = (
    (mctx.qtransform_by_min_max, "node"),
    (mctx.qtransform_by_parent_and_siblings, "node"),
    (mctx.qtransform_completed_by_mix_value, "node"),
    (qtransform_by_outcome, "node"),
    (qtransform_by_tree_min_max, "range"),
    (qtransform_by_mean_q, "range"),
)


def reach_of(qtransform: QTransform) -> Reach:
    while isinstance(qtransform, functools.partial):
        qtransform = qtransform.func
    for known, reach in _REACHES:
        if known is qtransform:
            return reach
    return "tree"
