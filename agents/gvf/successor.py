"""The successor representation (Dayan 1993) and successor features (Barreto et al. 2017), as GVFs."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ..classical.transitions import Transition
from .definition import GVF, Questions


def successor_representation(policy: Any, num_states: int, discount: float) -> GVF:
    """The discounted visits to each state, the present one included: (I − γP)⁻¹."""
    return GVF(policy, lambda step: jax.nn.one_hot(step.observation, num_states), discount)


def successor_features(policies: Any, features: Callable[[Transition], Any], discount: float) -> Questions:
    """ψ of N policies, `[N, S]` or `[N, S, A]`: the discounted sum of each step's `[D]` features.

    Their values for the reward `features(step) @ w` are `ψ @ w`.
    """
    return Questions(lambda policy: GVF(policy, features, discount), jnp.asarray(policies))


def improved_action(psi: jax.Array, weights: Any) -> jax.Array:
    """Generalised policy improvement: the `[...]` action of the highest ψ @ w, from `[..., N, A, D]` action values."""
    if jnp.ndim(psi) < 3 or jnp.shape(weights) != jnp.shape(psi)[-1:]:
        shapes = f"{list(jnp.shape(psi))} and {list(jnp.shape(weights))}"
        raise UsageError(f"ψ and the weights must have shapes [..., policies, actions, D] and [D], not {shapes}.")
    return jnp.matmul(psi, jnp.asarray(weights), precision="highest").max(-2).argmax(-1)


def reward_weights(features: Callable[[Transition], Any], steps: Transition) -> jax.Array:
    """The `[D]` weights that best explain the rewards of `[N]` transitions."""
    scale = jnp.sqrt(steps.weight)
    return jnp.linalg.lstsq(jax.vmap(features)(steps) * scale[:, None], steps.reward * scale)[0]
