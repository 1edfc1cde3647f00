"""The augmentation parts: what is done to a batch's frames before the loss sees them."""

import jax
import jax.numpy as jnp

from ..replay.history import Stack

SHIFT = 4
INTENSITY = 0.05


def unchanged(key: jax.Array, stacks: Stack) -> Stack:
    return stacks


def shift_and_dim(key: jax.Array, stacks: Stack) -> Stack:
    """Moves each `[B, T]` stack of images by up to 4 pixels, and scales its brightness by up to 10%."""
    shift_key, intensity_key = jax.random.split(key)
    shifts = jax.random.randint(shift_key, (*stacks.actions.shape[:2], 2), -SHIFT, SHIFT + 1)
    gains = 1 + INTENSITY * jnp.clip(jax.random.normal(intensity_key, stacks.actions.shape[:2]), -2, 2)

    def one(frames: jax.Array, shift: jax.Array, gain: jax.Array) -> jax.Array:
        padded = jnp.pad(frames, ((0, 0), (SHIFT, SHIFT), (SHIFT, SHIFT), (0, 0)), mode="edge")
        moved = jax.lax.dynamic_slice(padded, (0, SHIFT + shift[0], SHIFT + shift[1], 0), frames.shape)
        return jnp.minimum(jnp.round(moved * gain), 255).astype(jnp.uint8)

    def augment(frames: jax.Array) -> jax.Array:
        are_images = frames.ndim == 6 and frames.dtype == jnp.uint8
        return jax.vmap(jax.vmap(one))(frames, shifts, gains) if are_images else frames

    return stacks._replace(frames=jax.tree.map(augment, stacks.frames))
