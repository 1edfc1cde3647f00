"""The type that activations are computed in. Parameters, losses and search statistics are float32."""

from typing import Any

import jax
import jax.numpy as jnp


def compute_dtype(precision: str) -> Any:
    """`auto` is bfloat16 on accelerators, and float32 on a CPU, where bfloat16 is slower."""
    if precision == "auto":
        return jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16
    return jnp.dtype(precision)
