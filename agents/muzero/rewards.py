"""The reward parts: what the reward head reads, and what it predicts."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..networks.residual import flatten_planes, normalise


class StepRewards(nn.Module):
    """MuZero's: the head reads a state, and predicts the reward of the step into it."""

    def start(self, state: jax.Array) -> Any:
        """What is carried from one step to the next, at the root."""
        return None

    def __call__(self, memory: Any, state: jax.Array) -> tuple[Any, jax.Array]:
        """The memory after the step into `state`, and the head's input."""
        return memory, state

    def settle(self, memory: Any, predicted: jax.Array) -> tuple[Any, jax.Array]:
        """The step's own reward, given the head's prediction."""
        return memory, predicted

    def targets(self, rewards: jax.Array) -> jax.Array:
        """What the head should predict along `[B, K]` rewards."""
        return rewards


class Prefix(NamedTuple):
    lstm: tuple[jax.Array, jax.Array]
    total: jax.Array  # [B], predicted so far
    steps: jax.Array  # [B], since the root


class ValuePrefix(StepRewards):
    """EfficientZero's: an LSTM predicts the sum of the rewards so far, and starts again every `horizon` steps.

    The model then need not know on which step a reward falls.
    """

    width: int
    horizon: int

    def start(self, state: jax.Array) -> Prefix:
        zeros = jnp.zeros((len(state), self.width), state.dtype)
        return Prefix((zeros, zeros), jnp.zeros(len(state)), jnp.zeros(len(state), jnp.int32))

    @nn.compact
    def __call__(self, memory: Prefix, state: jax.Array) -> tuple[Prefix, jax.Array]:
        goes_on = memory.steps % self.horizon > 0
        lstm = jax.tree.map(lambda x: jnp.where(goes_on[:, None], x, 0), memory.lstm)
        lstm, output = nn.OptimizedLSTMCell(self.width, dtype=state.dtype)(lstm, flatten_planes(state))
        memory = Prefix(lstm, jnp.where(goes_on, memory.total, 0), memory.steps + 1)
        return memory, normalise(output)

    def settle(self, memory: Prefix, predicted: jax.Array) -> tuple[Prefix, jax.Array]:
        return memory._replace(total=predicted), predicted - memory.total

    def targets(self, rewards: jax.Array) -> jax.Array:
        steps = jnp.arange(rewards.shape[1])
        counts = (steps[:, None] // self.horizon == steps // self.horizon) & (steps[:, None] >= steps)
        return jnp.where(counts, rewards[:, None], 0).sum(-1)
