"""Divergence is an error, never a result."""

from typing import TypeVar

import jax
import numpy as np

from ..envs.tabular.mdp import is_traced

T = TypeVar("T")


def require_finite(result: T, cause: str) -> T:
    """`result`, or a `FloatingPointError`. Under jit or vmap nothing can be raised, so the caller must check."""
    if not is_traced(result) and not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)):
        raise FloatingPointError(cause)
    return result
