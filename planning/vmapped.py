"""Keeping control flow real under `vmap`, as when several seeds train in one program."""

import jax


@jax.custom_batching.custom_vmap
def least(value: jax.Array) -> jax.Array:
    """`value` itself, or under `vmap` the least over the batch: for a predicate, whether it holds for all.

    A conditional or a loop on a batched value would run every branch and select among the results.
    """
    return value


@least.def_vmap
def _over_the_batch(size: int, batched: list[bool], value: jax.Array) -> tuple[jax.Array, bool]:
    return least(value.min(0)), False
