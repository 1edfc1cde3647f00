"""Any pytree of arrays as one array of bytes."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


class Packing:
    """For pytrees with the structure, the shapes and the types of `example`. Random keys are allowed."""

    def __init__(self, example: Any) -> None:
        self._example = example
        self._arrays = jax.eval_shape(lambda tree: [_plain(x) for x in jax.tree.leaves(tree)], example)
        self._sizes = [math.prod(array.shape) * array.dtype.itemsize for array in self._arrays]
        self.size = sum(self._sizes)

    def pack(self, tree: Any) -> jax.Array:
        leaves = zip(jax.tree.leaves(tree), self._arrays, strict=True)
        return jnp.concatenate([_plain(x).astype(array.dtype).reshape(-1).view(np.uint8) for x, array in leaves])

    def unpack(self, packed: jax.Array) -> Any:
        pieces, leaves = jnp.split(packed, np.cumsum(self._sizes)[:-1]), []
        for piece, array, leaf in zip(pieces, self._arrays, jax.tree.leaves(self._example), strict=True):
            plain = piece.view(array.dtype).reshape(array.shape)
            leaves.append(jax.random.wrap_key_data(plain) if _is_key(leaf) else plain.astype(leaf.dtype))
        return jax.tree.unflatten(jax.tree.structure(self._example), leaves)


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaf: Any) -> jax.Array:
    leaf = jnp.asarray(leaf)
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf.astype(np.uint8 if leaf.dtype == bool else leaf.dtype)
