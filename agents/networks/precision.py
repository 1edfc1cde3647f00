"""The type that activations are computed in. Parameters, losses and search statistics are float32."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp


def compute_dtype(precision: str) -> Any:
    """`auto` is bfloat16 on accelerators, and float32 on a CPU, where bfloat16 is slower."""
    if precision == "auto":
        return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return jnp.dtype(precision)


def cast_weights(params: Any, dtype: Any) -> Any:
    """Casts the layers' kernels and biases ahead of a loop. On a GPU, XLA would cast them again at every step."""
    if not isinstance(params, Mapping):
        return params
    if "kernel" in params or "embedding" in params:
        return jax.tree.map(lambda x: x.astype(dtype), params)
    return {name: cast_weights(part, dtype) for name, part in params.items()}
