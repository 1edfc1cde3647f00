"""AlphaZero's model: the environment itself, and a network that judges its positions."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ...envs.protocols import MID, Symmetries
from ...envs.revealed import Revealed
from ...planning.search.rollouts import GameTree
from ..networks.inputs import senses
from ..replay.history import Stack
from .model import Predictions
from .policies import Policy
from .support import Scalar
from .targets import Targets


class Judge(nn.Module):
    representation: nn.Module
    policy_head: nn.Module
    value_head: nn.Module

    def __call__(self, stack: Stack) -> tuple[jax.Array, jax.Array]:
        state = self.representation(stack)
        return self.policy_head(state), self.value_head(state)


def as_stack(observation: Any) -> Stack:
    """A batch of observations as stacks of one frame."""
    frames = jax.tree.map(lambda x: x[:, None], senses(observation))
    return Stack(frames, jnp.zeros((len(jax.tree.leaves(frames)[0]), 0), jnp.int32))


@dataclasses.dataclass(frozen=True)
class TrueModel:
    """With `symmetries`, the network sees each position under a random one, in search and in training."""

    network: nn.Module
    policy: Policy
    support: Scalar
    discount: float
    simulator: Revealed
    symmetries: Symmetries | None = None

    reads_future = False

    def init(self, key: jax.Array, stack: Stack, action: jax.Array) -> Any:
        return self.network.init(key, stack)["params"]

    def value(self, params: Any, key: jax.Array, stack: Stack) -> jax.Array:
        return self.support.mean(self.judge(params, key, stack)[1])

    def root(self, params: Any, key: jax.Array, stack: Stack, observation: Any) -> Any:
        # Never LAST, so that the step at a time limit has a value.
        timestep = TimeStep(jnp.full(len(stack.actions), MID), None, None, observation)
        return self._tree.root(params, key, jax.vmap(self.simulator.state_of)(observation), timestep)

    @property
    def recurrent(self) -> Any:
        return self._tree.recurrent

    def unroll(self, params: Any, key: jax.Array, stacks: Stack, targets: Targets) -> Predictions:
        logits, value = self.judge(params, key, jax.tree.map(lambda x: x[:, 0], stacks))
        nothing = jnp.zeros((len(value), 0))
        return Predictions(nothing, logits[:, None], value[:, None], nothing, {})

    def judge(self, params: Any, key: jax.Array, stack: Stack) -> Any:
        """The outputs of the policy and the value heads."""
        if self.symmetries is None:
            return self.network.apply({"params": params}, stack)
        which = jax.random.randint(key, (len(stack.actions),), 0, len(self.symmetries.cells))
        cells = jnp.asarray(self.symmetries.cells)[which]

        def turn(frames: jax.Array) -> jax.Array:
            if frames.ndim != 5:  # not a board
                return frames
            flat = frames.reshape(len(frames), -1, frames.shape[-1])
            return jnp.take_along_axis(flat, cells[..., None], axis=1).reshape(frames.shape)

        turned: Any = self.network.apply({"params": params}, stack._replace(frames=jax.tree.map(turn, stack.frames)))
        return jnp.take_along_axis(turned[0], jnp.asarray(np.argsort(self.symmetries.actions))[which], -1), turned[1]

    @property
    def _tree(self) -> GameTree:
        def evaluate(params: Any, key: jax.Array, state: Any, timestep: TimeStep) -> tuple[jax.Array, jax.Array]:
            logits, value = self.judge(params, key, as_stack(timestep.observation))
            return logits, self.support.mean(value)

        return GameTree(self.simulator.env, evaluate, self.discount)
