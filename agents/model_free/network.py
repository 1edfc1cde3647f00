"""Q networks: a torso, a core that may remember, and a head."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..networks.inputs import as_floats, is_image
from ..networks.residual import Conv
from ..replay.history import Stack

SMALLEST_FRAME = 36
FRAME_LAYERS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # channels, size, stride (Mnih et al. 2015)


class Torso(nn.Module):
    """DQN's convolutions for each frame, a dense layer for all else, and one more over both."""

    observation_spec: Any
    width: int
    dtype: Any

    @nn.compact
    def __call__(self, stack: Stack) -> jax.Array:
        features, vectors = [], []
        for key, spec in self.observation_spec.items():
            x = as_floats(stack.frames[key], spec, self.dtype)
            if is_image(spec) and min(spec.shape[:2]) >= SMALLEST_FRAME:
                x = jnp.moveaxis(x, 1, -2).reshape(len(x), *spec.shape[:2], -1)
                for channels, size, stride in FRAME_LAYERS:
                    x = nn.relu(Conv(channels, stride, size=size, padding="VALID")(x))
                features.append(x.reshape(len(x), -1))
            else:
                vectors.append(x.reshape(len(x), -1))
        if vectors:
            features.append(nn.relu(nn.Dense(self.width, dtype=self.dtype)(jnp.concatenate(vectors, -1))))
        return nn.relu(nn.Dense(self.width, dtype=self.dtype)(jnp.concatenate(features, -1)))


class NoCore(nn.Module):
    def start(self, batch: int) -> Any:
        return None

    def __call__(self, state: Any, features: jax.Array, recalled: jax.Array, first: jax.Array) -> tuple[Any, jax.Array]:
        """The last state, and outputs along `[B, T]` steps. `recalled` is the last action and reward."""
        return state, features


class Lstm(NoCore):
    """Its state is `[B, 2, width]`, and is zero at the start of an episode."""

    width: int
    dtype: Any

    def start(self, batch: int) -> jax.Array:
        return jnp.zeros((batch, 2, self.width), self.dtype)

    @nn.compact
    def __call__(self, state: Any, features: jax.Array, recalled: jax.Array, first: jax.Array) -> tuple[Any, jax.Array]:
        # The inputs' share of the gates is one product for the whole sequence.
        inputs = nn.Dense(4 * self.width, dtype=self.dtype)(jnp.concatenate([features, recalled], -1))
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (self.width, 4 * self.width)).astype(self.dtype)

        def step(state: jax.Array, given: Any) -> tuple[jax.Array, jax.Array]:
            cell, output = jnp.where(given[1][:, None, None], 0, state).swapaxes(0, 1)
            write, forget, new, read = jnp.split(given[0] + output @ kernel, 4, axis=-1)
            cell = nn.sigmoid(forget + 1) * cell + nn.sigmoid(write) * nn.tanh(new)
            output = nn.sigmoid(read) * nn.tanh(cell)
            return jnp.stack([cell, output], axis=1), output

        state, outputs = jax.lax.scan(step, state, (inputs.swapaxes(0, 1), first.T))
        return state, outputs.swapaxes(0, 1)


class Dueling(nn.Module):
    """Q = V + A − mean A (Wang et al. 2016)."""

    width: int
    num_actions: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = jnp.split(nn.relu(nn.Dense(2 * self.width, dtype=x.dtype)(x)), 2, axis=-1)
        value, advantage = nn.Dense(1)(hidden[0]), nn.Dense(self.num_actions)(hidden[1])
        return value + advantage - advantage.mean(-1, keepdims=True)


class QNetwork(nn.Module):
    torso: nn.Module
    core: NoCore
    head: nn.Module
    num_actions: int

    def __call__(self, state: Any, stacks: Stack, reward: jax.Array, first: jax.Array) -> tuple[Any, jax.Array]:
        """The core's last state and `[B, T, A]` float32 Q values, along `[B, T]` steps."""
        features = self.torso(jax.tree.map(lambda x: x.reshape(first.size, *x.shape[2:]), stacks))
        last_action = jax.nn.one_hot(stacks.actions[..., -1], self.num_actions)
        recalled = jnp.concatenate([last_action, jnp.tanh(reward)[..., None]], -1).astype(features.dtype)
        state, outputs = self.core(state, features.reshape(*first.shape, -1), recalled, first)
        return state, self.head(outputs).astype(jnp.float32)
