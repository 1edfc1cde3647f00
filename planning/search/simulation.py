"""One simulation with no walk down or up the tree: select, expand and back up as array operations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp

from ..returns import suffix_returns
from .nodes import NONE, Links, Nodes, Outputs, pack, singleton, take


class Paths(NamedTuple):
    """One path below each of K distinct root actions."""

    by_depth: jax.Array  # [B, K, D], the node at each depth, or NONE past the end
    lane: jax.Array  # [B, N], the path that each node is on, or NONE. The root is on all, and has NONE.


def select(nodes: Nodes, root_actions: jax.Array, max_depth: int) -> Paths:
    """Follows each node's choice from the `[B, K]` root actions until the tree ends.

    A node is reached when no ancestor turns away from it, which is one AND against its bit set.
    """
    (batch, size), links = nodes.choice.shape, nodes.links
    turned_away = (take(nodes.choice, links.parent) != links.action) & (links.depth > 1)
    reached = jnp.all(nodes.ancestors & pack(turned_away)[:, None] == 0, axis=-1)
    below = links.branch[..., None] == root_actions[:, None]
    lane = jnp.where(reached, jnp.max(jnp.where(below, jnp.arange(below.shape[-1]), NONE), axis=-1), NONE)
    lane = jax.lax.optimization_barrier(lane)  # or XLA copies the links, to work it out again after they change

    shape = (batch, root_actions.shape[1], max_depth + 1)
    only_root = jnp.broadcast_to(jnp.where(jnp.arange(max_depth + 1) == 0, 0, NONE), shape)
    depth = jnp.where(lane == NONE, max_depth + 1, links.depth)
    by_depth = only_root.at[jnp.arange(batch)[:, None], lane, depth].set(jnp.arange(size), mode="drop")
    return Paths(by_depth, lane)


def simulate(
    nodes: Nodes,
    model: Callable[[jax.Array, Any], tuple[Any, Any]],
    root_actions: jax.Array,
    first_free: Any,
    max_depth: int,
    may_revisit: bool,
) -> tuple[Nodes, jax.Array]:
    """Expands one leaf below each root action and backs their values up.

    Args:
        nodes: the trees, with up-to-date choices.
        model: the recurrent function, from `[B·K]` actions and embeddings.
        root_actions: `[B, K]`, distinct within a row.
        first_free: the index of the first of the K new nodes.
        max_depth: no leaf lies deeper.
        may_revisit: whether a path can run into `max_depth`. Its last node is then evaluated again, as in mctx.

    Returns:
        The trees, and `[B, K, D]` the nodes by depth whose statistics changed.
    """
    batch, lanes = root_actions.shape
    paths = select(nodes, root_actions, max_depth)
    parent = jnp.max(paths.by_depth[..., :-1], axis=-1)  # indices rise along a path
    action = jnp.where(parent == 0, root_actions, take(nodes.choice, parent))
    leaf = jnp.broadcast_to(first_free + jnp.arange(lanes), parent.shape)
    if may_revisit:
        leaf = jnp.where(paths.by_depth[..., -1] == NONE, leaf, paths.by_depth[..., -1])

    def of_parents(embedding: jax.Array) -> jax.Array:
        return embedding[parent, jnp.arange(batch)[:, None]].reshape(batch * lanes, *embedding.shape[2:])

    flat = model(action.reshape(-1), jax.tree.map(of_parents, nodes.embedding))
    chex.assert_shape(flat[0].prior_logits, (batch * lanes, nodes.logits.shape[-1]))
    chex.assert_shape([flat[0].reward, flat[0].discount, flat[0].value], (batch * lanes,))
    step, embedding = jax.tree.map(lambda x: x.reshape(batch, lanes, *x.shape[1:]), flat)

    links = Links(parent, action, jnp.sum(paths.by_depth[..., :-1] != NONE, axis=-1), root_actions)
    ancestors = take(nodes.ancestors, parent) | singleton(leaf, nodes.ancestors.shape[-1])
    rows = jnp.arange(batch)[:, None]

    def put(array: jax.Array, values: jax.Array) -> jax.Array:
        """Writes `[B, K, ...]` values to a `[B, N, ...]` array."""
        if may_revisit:
            return array.at[rows, leaf].set(values.astype(array.dtype))
        return jax.lax.dynamic_update_slice_in_dim(array, values.astype(array.dtype), first_free, axis=1)

    def put_node_major(array: jax.Array, values: jax.Array) -> jax.Array:
        if may_revisit:
            return array.at[leaf, rows].set(values.astype(array.dtype))
        return jax.lax.dynamic_update_slice_in_dim(array, values.astype(array.dtype).swapaxes(0, 1), first_free, axis=0)

    def put_stacked(array: jax.Array, values: Any) -> jax.Array:
        values = jnp.stack(values).astype(array.dtype)
        if may_revisit:
            return array.at[:, rows, leaf].set(values)
        return jax.lax.dynamic_update_slice_in_dim(array, values, first_free, axis=2)

    nodes = nodes._replace(
        stacked_links=put_stacked(nodes.stacked_links, links),
        stacked_outputs=put_stacked(nodes.stacked_outputs, Outputs(step.reward, step.discount, step.value)),
        ancestors=put(nodes.ancestors, ancestors),
        child=nodes.child.at[rows, parent, action].set(leaf.astype(nodes.child.dtype), unique_indices=True),
        logits=put(nodes.logits, step.prior_logits),
        embedding=jax.tree.map(put_node_major, nodes.embedding, embedding),
    )
    changed = jnp.where(jnp.arange(max_depth + 1) == links.depth[..., None], leaf[..., None], paths.by_depth)
    return _back_up(nodes, paths, leaf, links.depth, step), changed


def _back_up(nodes: Nodes, paths: Paths, leaf: jax.Array, leaf_depth: jax.Array, step: Any) -> Nodes:
    """Gives each leaf its value, and averages its path's return into the nodes above it."""
    below, outputs, depth = paths.by_depth[..., 1:], nodes.outputs, nodes.links.depth
    to_leaf = leaf_depth[..., None] - jnp.arange(1, below.shape[-1] + 1)
    leaf_q = (step.reward + step.discount * step.value)[..., None]
    rewards = jnp.where(to_leaf > 0, take(outputs.reward, below), jnp.where(to_leaf == 0, leaf_q, 0))
    returns = suffix_returns(rewards, jnp.where(to_leaf > 0, take(outputs.discount, below), 0))

    batch, lanes, depths = returns.shape
    index = jnp.arange(depth.shape[1])
    is_root, is_leaf = index == 0, (index[:, None] == leaf[:, None]).any(-1)
    passed = (paths.lane != NONE) & (depth < depths)
    own = take(returns.reshape(batch, -1), jnp.where(passed, paths.lane * depths + depth, 0))
    total = jnp.where(is_root, returns[..., 0].sum(axis=1, keepdims=True), own)
    visits = nodes.visits + jnp.where(is_root, lanes, passed | is_leaf)
    value = jnp.where(is_root | passed, (nodes.value * nodes.visits + total) / visits, nodes.value)
    return nodes._replace(visits=visits, value=jnp.where(is_leaf, outputs.raw_value, value))
