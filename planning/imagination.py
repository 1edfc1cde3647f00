"""Rolling a model forward under a policy."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def imagine(
    transition: Callable[[Any, Any, Any], Any], policy: Callable[[Any, Any], Any], start: Any, noise: tuple[Any, Any]
) -> tuple[Any, Any]:
    """H steps from a batch of latents. Gradients flow through it unless the two functions stop them.

    Args:
        transition: `(latent, action, noise) -> latent`.
        policy: `(latent, noise) -> action`.
        start: `[B, ...]` latents.
        noise: `[H, ...]` for the transition and `[H, ...]` for the policy: keys, or numbers drawn beforehand.

    Returns:
        The `[H + 1, B, ...]` latents, `start` first, and the `[H, B, ...]` actions chosen at all but the last.
    """

    def step(latent: Any, noise: tuple[Any, Any]) -> tuple[Any, Any]:
        action = policy(latent, noise[1])
        latent = transition(latent, action, noise[0])
        return latent, (latent, action)

    latents, actions = jax.lax.scan(step, start, noise)[1]
    return jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start, latents), actions
