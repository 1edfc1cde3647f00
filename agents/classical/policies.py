"""Policies as functions from one observation to `[A]` probabilities."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ...envs.tabular.mdp import is_traced
from .spaces import count_actions, count_states, shape_given
from .transitions import example_of

Policy = Callable[[Any], jax.Array]


def epsilon_greedy(values: jax.Array, epsilon: Any) -> jax.Array:
    """The probabilities of `[A]` actions. Ties share the greedy part, and a value of −∞ is never chosen."""
    best, allowed = values == values.max(), values != -jnp.inf
    return (1 - epsilon) * best / best.sum() + epsilon * allowed / allowed.sum()


def draw(key: jax.Array, probabilities: jax.Array) -> jax.Array:
    """An index along the last axis, from one random number. `jax.random.categorical` takes one for each entry."""
    cumulative = jnp.cumsum(probabilities, -1)
    point = (1 - jax.random.uniform(key, (*probabilities.shape[:-1], 1))) * cumulative[..., -1:]
    return (cumulative < point).sum(-1, dtype=jnp.int32)


def as_policy(policy: Any, specs: Specs, name: str = "a policy") -> Policy:
    """From a function, `[S]` actions, `[S, A]` probabilities, or None for uniformly random actions."""
    actions = count_actions(specs)
    if policy is None:
        return lambda _: jnp.full(actions, 1 / actions)
    if not callable(policy):
        table = policy_table(policy, count_states(specs.observation), actions, name)
        return lambda state: jnp.asarray(table)[state]
    if (shape := shape_given(name, policy, example_of(specs.observation))) != (actions,):
        raise UsageError(f"{name} must give [{actions}] probabilities, not shape {list(shape)}.")
    return lambda observation: jnp.asarray(policy(observation))


def policy_table(policy: Any, states: int, actions: int, name: str = "a policy") -> Any:
    """`[S, A]` probabilities, from those or from `[S]` actions."""
    table = jnp.asarray(policy) if is_traced(policy) else np.asarray(policy)
    if table.shape == (states,) and table.dtype.kind in "iu":
        table = table[:, None] == np.arange(actions)
    if table.shape != (states, actions):
        wanted = f"[{states}] whole-number actions or [{states}, {actions}] probabilities"
        raise UsageError(f"{name} must be {wanted}, not {table.dtype} of shape {list(table.shape)}.")
    if not is_traced(table) and not (valid := (table.min(1) >= 0) & (abs(table.sum(1) - 1) < 1e-4)).all():
        raise UsageError(f"in state {valid.argmin()}, {name} is no distribution over the actions 0 to {actions - 1}.")
    return table.astype(jax.dtypes.canonicalize_dtype(float))
