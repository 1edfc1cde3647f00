"""Value equivalence (Grimm, Barreto, Singh and Silver 2020): two models that give the same Bellman updates."""

from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp

from ..envs.errors import UsageError
from ..envs.tabular.mdp import TabularMDP
from .exact.backup import action_values, follow


def bellman_gap(
    first: TabularMDP, second: TabularMDP, functions: Any, discount: Any, policies: Iterable[Any] | None = None
) -> jax.Array:
    """The largest difference between the models' updates of any of the `[M, S]` functions, under any of the policies.

    Each policy is `[S]` actions or `[S, A]` probabilities. The default, each action by itself, covers all policies.
    """
    functions = jnp.atleast_2d(jnp.asarray(functions, float))
    if first.rewards.shape != second.rewards.shape:
        shapes = f"{list(first.rewards.shape)} and {list(second.rewards.shape)}"
        raise UsageError(f"the models must have the same states and actions, not {shapes}.")
    if functions.shape[1:] != (first.num_states,) or not len(functions):
        raise UsageError(f"functions must have shape [functions, {first.num_states}], not {list(functions.shape)}.")
    first, second = jax.device_put((first, second))
    pairs = [(first, second)] if policies is None else [(follow(first, p), follow(second, p)) for p in policies]

    def gap(values: jax.Array) -> jax.Array:
        updates = [[action_values(model, values, discount) for model in pair] for pair in pairs]
        return jnp.array([jnp.where(one == other, 0, jnp.abs(one - other)).max() for one, other in updates]).max()

    return jax.lax.map(gap, functions).max()


def value_equivalent(
    first: TabularMDP,
    second: TabularMDP,
    functions: Any,
    discount: Any,
    policies: Iterable[Any] | None = None,
    tolerance: float = 1e-5,
) -> bool:
    """Whether `bellman_gap` is within the tolerance. It then is zero for the functions' affine mixtures too."""
    return bool(bellman_gap(first, second, functions, discount, policies) <= tolerance)
