"""The small parts of an actor-critic: how the actor's gradient is estimated, and what steadies the critic."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax


@dataclasses.dataclass(frozen=True)
class Reinforce:
    """The score function: imagination is only data, and no gradient enters it."""

    def through_model(self, params: Any) -> Any:
        return jax.lax.stop_gradient(params)

    def objective(self, policy: Any, action: jax.Array, returns: jax.Array, baseline: jax.Array) -> jax.Array:
        return policy.log_prob(action) * jax.lax.stop_gradient(returns - baseline)


@dataclasses.dataclass(frozen=True)
class ValueGradient:
    """The gradient of the return itself, back through the dynamics into the sampled actions."""

    def through_model(self, params: Any) -> Any:
        return params

    def objective(self, policy: Any, action: jax.Array, returns: jax.Array, baseline: jax.Array) -> jax.Array:
        return returns


@dataclasses.dataclass(frozen=True)
class SlowRegulariser:
    """Returns use the critic itself, which is also pulled towards a slow average of its past."""

    rate: float

    def bootstrap_params(self, params: Any, slow: Any) -> Any:
        return params

    def loss(self, output: Any, returns: jax.Array, slow_value: Callable[[], jax.Array]) -> jax.Array:
        return output.loss(returns) + output.loss(slow_value())

    def follow(self, params: Any, slow: Any, updates: jax.Array) -> Any:
        return optax.incremental_update(params, slow, self.rate)


@dataclasses.dataclass(frozen=True)
class TargetCritic:
    """Returns use a copy that is renewed every `period` updates. A period of 1 is no target at all."""

    period: int

    def bootstrap_params(self, params: Any, slow: Any) -> Any:
        return slow

    def loss(self, output: Any, returns: jax.Array, slow_value: Callable[[], jax.Array]) -> jax.Array:
        return output.loss(returns)

    def follow(self, params: Any, slow: Any, updates: jax.Array) -> Any:
        return optax.tree.where(updates % self.period == 0, params, slow)


@dataclasses.dataclass(frozen=True)
class ReturnScale:
    """Moving averages of the returns' 5th and 95th percentiles. With a rate of 0 the scale stays 1."""

    rate: float

    def update(self, percentiles: jax.Array, returns: jax.Array) -> jax.Array:
        if not self.rate:
            return percentiles
        latest = jnp.percentile(jax.lax.stop_gradient(returns), jnp.array([5, 95]))
        return percentiles + self.rate * (latest - percentiles)

    def scale(self, percentiles: jax.Array) -> jax.Array:
        return jnp.maximum(1, percentiles[1] - percentiles[0])
