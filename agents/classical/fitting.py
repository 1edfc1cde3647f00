"""Fitting parameters to a fixed set of data."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ...envs.errors import UsageError
from ...planning.divergence import require_finite


def minimise(
    loss: Callable[[Any, jax.Array], jax.Array], params: Any, key: jax.Array, updates: int, learning_rate: float
) -> Any:
    """The parameters after Adam on `loss(params, key)`, at a rate that falls to zero along a cosine."""
    if not (updates >= 1 and learning_rate > 0):
        raise UsageError(f"updates and learning_rate must be above 0, not {updates} and {learning_rate}.")
    optimizer = optax.adam(optax.cosine_decay_schedule(learning_rate, updates), b2=0.99, eps=1e-12)

    def update(carry: tuple[Any, Any], key: jax.Array) -> tuple[Any, None]:
        params, state = carry
        changes, state = optimizer.update(jax.grad(loss)(params, key), state)
        return (optax.apply_updates(params, changes), state), None

    (params, _), _ = jax.lax.scan(update, (params, optimizer.init(params)), jax.random.split(key, updates))
    return require_finite(params, "fitting diverged. Check that the data are finite, or lower the learning rate.")


def minibatch(data: Any, key: jax.Array, size: int) -> Any:
    """`size` rows of a pytree of arrays, drawn with replacement."""
    rows = jax.random.randint(key, (size,), 0, len(jax.tree.leaves(data)[0]))
    return jax.tree.map(lambda array: jnp.asarray(array)[rows], data)
