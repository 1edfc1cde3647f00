"""Videos of what a world model imagines."""

from typing import Any

import jax
import jax.numpy as jnp

from .codecs import split_specs
from .world_model import Sequence, WorldModel, merge_time, split_time

VIDEO_SEQUENCES = 6


def comparison_videos(world: WorldModel, params: Any, key: jax.Array, sequence: Sequence) -> dict[str, jax.Array]:
    """`[T, 3H, N·W, C]` bytes: truth above prediction above error. The model sees only the first half."""
    sequence = jax.tree.map(lambda x: x[:, :VIDEO_SEQUENCES], sequence._replace(start=None))._replace(
        start=jax.tree.map(lambda x: x[:VIDEO_SEQUENCES], sequence.start)
    )
    posterior_key, prior_key = jax.random.split(key)
    seen = len(sequence.reward) // 2
    filtered = world.filter(params, sequence, world.rssm.latent.noise(posterior_key, sequence.reward.shape)).states
    imagined = world.roll_out(params, prior_key, jax.tree.map(lambda x: x[seen - 1], filtered), sequence.action[seen:])
    states = jax.tree.map(lambda before, after: jnp.concatenate([before[:seen], after]), filtered, imagined)
    outputs, videos = world.decode(params, merge_time(states)), {}
    for name in split_specs(world.encoder.inputs)[0]:
        truth = sequence.observation[name].astype(jnp.float32)
        predicted = jnp.clip(split_time(outputs[name].mean(), len(truth)), 0, 255)
        column = jnp.concatenate([truth, predicted, (predicted - truth + 255) / 2], axis=2)
        videos[f"open_loop/{name}"] = jnp.concatenate(jnp.unstack(column, axis=1), axis=2).astype(jnp.uint8)
    return videos
