"""Action spaces. Inside the agent an action is a vector: one-hot, or continuous and scaled to [−1, 1]."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ...envs.errors import UsageError
from ...envs.protocols import LEGAL_ACTIONS, Specs, lookup


@dataclasses.dataclass(frozen=True)
class DiscreteActions:
    spec: specs.DiscreteArray

    @property
    def size(self) -> int:
        return self.spec.num_values

    def encode(self, action: jax.Array) -> jax.Array:
        return jax.nn.one_hot(action, self.size)

    def decode(self, vector: jax.Array) -> jax.Array:
        return vector.argmax(-1)

    def random(self, key: jax.Array, batch: int, legal: jax.Array | None) -> jax.Array:
        return self.encode((jax.random.uniform(key, (batch, self.size)) + (0 if legal is None else legal)).argmax(-1))

    def perturb(self, key: jax.Array, vector: jax.Array, amount: float, legal: jax.Array | None) -> jax.Array:
        """A random action with probability `amount`."""
        chance_key, action_key = jax.random.split(key)
        explores = jax.random.bernoulli(chance_key, amount, (len(vector), 1))
        return jnp.where(explores, self.random(action_key, len(vector), legal), vector)


@dataclasses.dataclass(frozen=True)
class ContinuousActions:
    spec: specs.BoundedArray

    @property
    def size(self) -> int:
        return math.prod(self.spec.shape)

    def encode(self, action: jax.Array) -> jax.Array:
        low, high = self.spec.minimum, self.spec.maximum
        scaled = 2 * (action - low) / np.where(high > low, high - low, 1) - 1
        return scaled.reshape(*action.shape[: action.ndim - len(self.spec.shape)], self.size)

    def decode(self, vector: jax.Array) -> jax.Array:
        low, high = self.spec.minimum, self.spec.maximum
        return (jnp.clip(vector, -1, 1).reshape(*vector.shape[:-1], *self.spec.shape) + 1) / 2 * (high - low) + low

    def random(self, key: jax.Array, batch: int, legal: jax.Array | None) -> jax.Array:
        return jax.random.uniform(key, (batch, self.size), minval=-1, maxval=1)

    def perturb(self, key: jax.Array, vector: jax.Array, amount: float, legal: jax.Array | None) -> jax.Array:
        """Normal noise with the standard deviation `amount`."""
        return vector + amount * jax.random.normal(key, vector.shape)


Actions = DiscreteActions | ContinuousActions


def action_space(spec: specs.Array) -> Actions:
    if isinstance(spec, specs.DiscreteArray):
        return DiscreteActions(spec)
    is_box = isinstance(spec, specs.BoundedArray) and np.issubdtype(spec.dtype, np.floating)
    if not (is_box and isinstance(spec, specs.BoundedArray) and np.isfinite(spec.maximum - spec.minimum).all()):
        raise UsageError(f"actions must be discrete, or floats with finite bounds, not {spec}.")
    return ContinuousActions(spec)


def actions_of(described: Specs) -> Actions:
    """An environment's action space, which any mask of legal actions must fit."""
    actions, mask = action_space(described.action), lookup(described.observation, LEGAL_ACTIONS)
    if mask is not None and not (isinstance(actions, DiscreteActions) and mask.shape == (actions.size,)):
        raise UsageError(
            f"{LEGAL_ACTIONS} must have one entry for each discrete action, and the actions are {actions.spec}."
        )
    return actions


def discrete_actions_of(described: Specs, instead: str) -> DiscreteActions:
    """Refuses continuous actions, and names the agent to try `instead`."""
    actions = actions_of(described)
    if not isinstance(actions, DiscreteActions):
        raise UsageError(f"this agent needs discrete actions, as in cartpole; these are continuous. Try {instead}.")
    return actions
