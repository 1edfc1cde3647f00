"""How the figures of learned models score a policy."""

import jax
import jax.numpy as jnp

from ...envs.tabular.mdp import TabularMDP
from ...planning import accumulate


def policy_values(mdp: TabularMDP, policy: jax.Array, discount: float) -> jax.Array:
    """The `[S]` values of `[S]` actions by one solve, which under vmap costs less than `policy_evaluation`'s loop."""
    return accumulate(mdp, policy, jnp.asarray(mdp.rewards)[jnp.arange(mdp.num_states), policy], discount)
