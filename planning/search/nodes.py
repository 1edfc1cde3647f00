"""The loop-free engine's tree: statistics stored once per node, and views of them as an `mctx.Tree`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .types import Tree

WORD = 32
NONE = -1


class Links(NamedTuple):
    """Where each node hangs in its tree."""

    parent: jax.Array
    action: jax.Array  # from the parent
    depth: jax.Array
    branch: jax.Array  # the root action that the node lies below


class Outputs(NamedTuple):
    """What the model gave for the step into each node."""

    reward: jax.Array
    discount: jax.Array
    raw_value: jax.Array


class Nodes(NamedTuple):
    """A batch of trees. An edge's statistics live in the node that it leads to.

    Fields that never change are stacked, because each array costs a simulation one more kernel to write.
    """

    visits: jax.Array  # [B, N]
    value: jax.Array  # [B, N]
    choice: jax.Array  # [B, N], the action that the selection rule takes next
    stacked_links: jax.Array  # [4, B, N]
    stacked_outputs: jax.Array  # [3, B, N]
    ancestors: jax.Array  # [B, N, N / 32], a bit set that includes the node itself
    child: jax.Array  # [B, N, A]
    logits: jax.Array  # [B, N, A]
    embedding: Any  # [N, B, ...], so that a new node is one contiguous write

    @property
    def links(self) -> Links:
        return Links(*self.stacked_links)

    @property
    def outputs(self) -> Outputs:
        return Outputs(*self.stacked_outputs)


def plant(root: Any, size: int) -> Nodes:
    """Trees with room for `size` nodes that hold only the `mctx.RootFnOutput`."""
    batch, num_actions = root.prior_logits.shape
    is_root = jnp.broadcast_to(jnp.arange(size) == 0, (batch, size))
    value = jnp.where(is_root, root.value[:, None], 0)
    none, zeros = jnp.full((batch, size), NONE, jnp.int32), jnp.zeros_like(value)
    return Nodes(
        visits=is_root.astype(jnp.int32),
        value=value,
        choice=none,
        stacked_links=jnp.stack(Links(parent=none, action=none, depth=jnp.zeros_like(none), branch=none)),
        stacked_outputs=jnp.stack(Outputs(reward=zeros, discount=zeros, raw_value=value)),
        ancestors=jnp.zeros((batch, size, -(-size // WORD)), jnp.uint32),
        child=jnp.full((batch, size, num_actions), NONE, jnp.int16 if size < 2**15 else jnp.int32),
        logits=jnp.where(is_root[..., None], root.prior_logits[:, None], 0),
        embedding=jax.tree.map(lambda x: jnp.zeros((size, *x.shape), x.dtype).at[0].set(x), root.embedding),
    )


def take(array: jax.Array, index: jax.Array) -> jax.Array:
    """`array[b, index[b, ...]]` for each tree b. `NONE` reads the root."""
    batch, size = array.shape[:2]
    # By one flat index: XLA would write pairs of them out to memory.
    first = jnp.arange(0, batch * size, size).reshape(batch, *[1] * (index.ndim - 1))
    rows = array.reshape(batch * size, *array.shape[2:])
    return rows.at[first + jnp.maximum(index, 0)].get(mode="promise_in_bounds", wrap_negative_indices=False)


def pack(flags: jax.Array) -> jax.Array:
    """`[..., N]` booleans as a bit set of `[..., N / 32]` words."""
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, -flags.shape[-1] % WORD)]
    bits = jnp.pad(flags, padding).reshape(*flags.shape[:-1], -1, WORD).astype(jnp.uint32)
    return jnp.sum(bits << jnp.arange(WORD, dtype=jnp.uint32), axis=-1, dtype=jnp.uint32)


def singleton(index: jax.Array, words: int) -> jax.Array:
    """For each index, the `[words]` bit set that holds only that index."""
    bit = jnp.uint32(1) << (index % WORD).astype(jnp.uint32)
    return jnp.where((index // WORD)[..., None] == jnp.arange(words), bit[..., None], 0)


def as_tree(nodes: Nodes, invalid_actions: jax.Array, extra_data: Any, only: jax.Array | None = None) -> Any:
    """The `mctx.Tree` that `mctx.search` would hold, or the part with `only` the given `[B, M]` nodes."""

    def rows(array: jax.Array) -> jax.Array:
        return array if only is None else take(array, only)

    child = rows(nodes.child).astype(jnp.int32)

    def edges(array: jax.Array) -> jax.Array:
        return jnp.where(child == NONE, 0, take(array, child))

    links, outputs = nodes.links, nodes.outputs
    embeddings = jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), nodes.embedding) if only is None else None
    return Tree(
        node_visits=rows(nodes.visits),
        raw_values=rows(outputs.raw_value),
        node_values=rows(nodes.value),
        parents=rows(links.parent),
        action_from_parent=rows(links.action),
        children_index=child,
        children_prior_logits=rows(nodes.logits),
        children_visits=edges(nodes.visits),
        children_rewards=edges(outputs.reward),
        children_discounts=edges(outputs.discount),
        children_values=edges(nodes.value),
        embeddings=embeddings,
        root_invalid_actions=invalid_actions,
        extra_data=extra_data,
    )
