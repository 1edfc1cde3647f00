"""MuZero's three functions: representation, dynamics and prediction."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..networks.actions import Actions, DiscreteActions
from ..networks.inputs import as_floats, is_image
from ..networks.precision import cast_weights
from ..networks.residual import Blocks, Downsample, stem
from ..replay.history import Stack
from .rewards import StepRewards

LARGEST_BOARD = 19


def rescale(state: jax.Array) -> jax.Array:
    """Each hidden state of a batch, min-max scaled to [0, 1]."""
    axes = tuple(range(1, state.ndim))
    low, high = state.min(axes, keepdims=True), state.max(axes, keepdims=True)
    return (state - low) / jnp.maximum(high - low, 1e-5)


def _with_planes(planes: jax.Array, vector: jax.Array) -> jax.Array:
    """Appends each entry of a `[B, n]` vector to a hidden state, as a constant plane if it has planes."""
    vector = vector.reshape(len(vector), *[1] * (planes.ndim - 2), vector.shape[-1])
    return jnp.concatenate([planes, jnp.broadcast_to(vector, (*planes.shape[:-1], vector.shape[-1]))], -1)


class Representation(nn.Module):
    """From a stack to a hidden state: planes if `spatial`, where frames larger than a board are reduced."""

    observation_spec: Any
    num_actions: int
    spatial: bool
    width: int
    blocks: int
    downsample_blocks: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, stack: Stack) -> jax.Array:
        images, vectors = [], [((stack.actions + 1) / self.num_actions).astype(self.dtype)]
        for key, spec in self.observation_spec.items():
            frames = as_floats(stack.frames[key], spec, self.dtype)
            if self.spatial and is_image(spec):
                images.append(jnp.moveaxis(frames, 1, -2).reshape(len(frames), *spec.shape[:2], -1))
            else:
                vectors.append(frames.reshape(len(frames), -1))
        x = jnp.concatenate(vectors, -1)
        if images:
            x = _with_planes(jnp.concatenate(images, -1), x)
        is_frame = self.spatial and max(x.shape[1:3]) > LARGEST_BOARD
        x = Downsample(self.width, self.downsample_blocks)(x) if is_frame else stem(x, self.width)
        return rescale(Blocks(self.blocks)(x))


def _step(state: jax.Array, given: jax.Array, blocks: int) -> jax.Array:
    return rescale(Blocks(blocks)(state + stem(given, state.shape[-1])))


class Dynamics(nn.Module):
    """From a hidden state and an action to the next hidden state."""

    actions: Actions
    blocks: int

    @nn.compact
    def __call__(self, state: jax.Array, action: jax.Array) -> jax.Array:
        width, count = state.shape[-1], self.actions.size
        if not isinstance(self.actions, DiscreteActions):  # embedded, or a few numbers would be lost among the state's
            embedded = stem(self.actions.encode(action).astype(state.dtype), max(16, min(width, 2 * count)))
            x = _with_planes(state, nn.tanh(embedded))
        elif count <= width:
            x = _with_planes(state, self.actions.encode(action).astype(state.dtype))
        else:  # a plane for each move of chess would dwarf the state, so moves are learned planes
            size = state[0, ..., :16].size if state.ndim == 4 else width
            code = nn.Embed(count, size, dtype=state.dtype, embedding_init=nn.initializers.normal(1))
            x = jnp.concatenate([state, code(action).reshape(*state.shape[:-1], -1)], -1)
        return _step(state, x, self.blocks)


class CodeDynamics(nn.Module):
    """From an afterstate and a one-hot chance code, which gradients pass through, to the next hidden state."""

    blocks: int

    @nn.compact
    def __call__(self, afterstate: jax.Array, code: jax.Array) -> jax.Array:
        return _step(afterstate, _with_planes(afterstate, code.astype(afterstate.dtype)), self.blocks)


class Network(nn.Module):
    """The interface that the agent and its losses use. Replace any of the modules with your own."""

    representation: nn.Module
    dynamics: nn.Module
    policy_head: nn.Module
    value_head: nn.Module
    reward_head: nn.Module
    rewards: StepRewards = dataclasses.field(default_factory=StepRewards)

    def represent(self, stack: Stack) -> jax.Array:
        return self.representation(stack)

    def advance(self, state: jax.Array, action: jax.Array) -> jax.Array:
        return self.dynamics(state, action)

    def policy(self, state: jax.Array) -> jax.Array:
        return self.policy_head(state)

    def value(self, state: jax.Array) -> jax.Array:
        return self.value_head(state)

    def reward(self, features: jax.Array) -> jax.Array:
        """The logits for a step, from what `rewards` made of the state that it led to."""
        return self.reward_head(features)

    def __call__(self, stack: Stack, action: jax.Array) -> Any:
        state = self.advance(self.represent(stack), action)
        return self.policy(state), self.value(state), self.reward(self.rewards(self.rewards.start(state), state)[1])


def cast_for_search(network: Any, params: Any) -> Any:
    """`cast_weights`, unless some part of the network is a user's own, which may compute in any type."""
    if not isinstance(getattr(network, "representation", None), Representation):
        return params
    parts = [network, *(part for part in vars(network).values() if isinstance(part, nn.Module))]
    built_in = all(type(part).__module__.startswith("planax.") for part in parts)
    return cast_weights(params, network.representation.dtype) if built_in else params
