"""What a world model imagines beside what happened, as numbers and as videos."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .codecs import split_specs
from .rssm import State
from .world_model import Sequence, WorldModel, merge_time, split_time

VIDEO_SEQUENCES = 6


def half_imagined(world: WorldModel, params: Any, key: jax.Array, sequence: Sequence) -> State:
    """`[T, B, ...]` states. The model sees the first half of the sequence, and then only the actions."""
    posterior_key, prior_key = jax.random.split(key)
    seen = len(sequence.reward) // 2
    first_half = jax.tree.map(lambda x: x[:seen], sequence._replace(start=None))._replace(start=sequence.start)
    filtered = world.filter(params, first_half, world.rssm.latent.noise(posterior_key, first_half.reward.shape)).states
    imagined = world.roll_out(params, prior_key, jax.tree.map(lambda x: x[-1], filtered), sequence.action[seen:])
    return jax.tree.map(lambda before, after: jnp.concatenate([before, after]), filtered, imagined)


def errors_by_depth(world: WorldModel, params: Any, key: jax.Array, sequence: Sequence) -> dict[str, jax.Array]:
    """After 1, 2, 4… imagined steps: the reward's absolute error, and the reconstruction loss."""
    seen = len(sequence.reward) // 2
    depths = 2 ** np.arange((len(sequence.reward) - seen).bit_length())
    same_episode = (jnp.cumsum(sequence.is_first[seen:], axis=0) == 0)[depths - 1]
    everything = half_imagined(world, params, key, sequence), sequence.observation, sequence.reward
    states, observation, reward = jax.tree.map(lambda x: x[seen - 1 + depths], everything)
    outputs, observation = world.decode(params, merge_time(states)), merge_time(observation)
    losses = jnp.stack([output.loss(observation[name]) for name, output in outputs.items()])
    errors = {
        "reward_error": jnp.abs(world.predict(params, states.features)[0] - reward),
        "observation_error": split_time(losses.sum(axis=0), len(depths)),
    }
    return {
        f"{name}/depth_{depth}": mean
        for name, error in errors.items()
        for depth, mean in zip(depths, error.mean(axis=1, where=same_episode), strict=True)
    }


def comparison_videos(world: WorldModel, params: Any, key: jax.Array, sequence: Sequence) -> dict[str, jax.Array]:
    """`[T, 3H, N·W, C]` bytes: truth above prediction above error."""
    sequence = jax.tree.map(lambda x: x[:, :VIDEO_SEQUENCES], sequence._replace(start=None))._replace(
        start=jax.tree.map(lambda x: x[:VIDEO_SEQUENCES], sequence.start)
    )
    states = half_imagined(world, params, key, sequence)
    outputs, videos = world.decode(params, merge_time(states)), {}
    for name in split_specs(world.encoder.inputs)[0]:
        truth = sequence.observation[name].astype(jnp.float32)
        predicted = jnp.clip(split_time(outputs[name].mean(), len(truth)), 0, 255)
        column = jnp.concatenate([truth, predicted, (predicted - truth + 255) / 2], axis=2)
        videos[f"open_loop/{name}"] = jnp.concatenate(jnp.unstack(column, axis=1), axis=2).astype(jnp.uint8)
    return videos
