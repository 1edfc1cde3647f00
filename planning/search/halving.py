"""Sequential halving with Gumbel (Danihelka et al. 2022) as a schedule of rounds."""

import math
from typing import Any

import jax
import jax.numpy as jnp

from .qtransforms import QTransform


def round_widths(num_considered: int, num_simulations: int) -> list[int]:
    """How many root actions each round visits, once each. The widths add up to `num_simulations`."""
    phases = max(1, math.ceil(math.log2(num_considered)))
    widths, left, survivors = [], num_simulations, num_considered
    while left:
        for _ in range(max(1, num_simulations // (phases * survivors))):
            if left:
                widths.append(min(survivors, left))
                left -= widths[-1]
        survivors = max(min(2, num_considered), survivors // 2)
    return widths


def best_survivors(tree: Any, visits: Any, count: int, qtransform: QTransform) -> jax.Array:
    """The `[count]` valid root actions with the highest g + logits + σ(q) among those visited `visits` times.

    `tree` is an unbatched `mctx.Tree` whose extra data holds the root's Gumbel noise.
    """
    root = jnp.int32(0)
    logits = tree.children_prior_logits[root]
    scores = tree.extra_data.root_gumbel + (logits - logits.max()) + qtransform(tree, root)
    survives = (tree.children_visits[root] == visits) & (tree.root_invalid_actions == 0)
    # The floor lets a survivor whose prior is zero outrank the actions that are out.
    scores = jnp.where(survives, jnp.maximum(scores, -1e9), -jnp.inf)
    return jnp.argmax(scores, keepdims=True) if count == 1 else jax.lax.top_k(scores, count)[1]
