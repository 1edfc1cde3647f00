"""Networks that predict the next observation, fitted by likelihood or for value equivalence (Grimm et al. 2020)."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from dm_env import specs as dm_specs

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ..classical.fitting import minibatch, minimise
from ..classical.layers import perceptron
from ..classical.transitions import Transition
from ..networks.actions import action_space
from ..networks.inputs import as_floats

Loss = Callable[[jax.Array, jax.Array, jax.Array], jax.Array]
"""From a key and the `[N, n]` predicted and real next observations to `[N]` losses."""


def squared_error(key: jax.Array, predicted: jax.Array, real: jax.Array) -> jax.Array:
    """Likelihood, under normal noise of a fixed size."""
    return jnp.square(predicted - real).sum(-1)


@dataclasses.dataclass(frozen=True)
class RandomNetworks:
    """A family of functions: `count` random tanh networks, of the observation divided by `scale`."""

    count: int = 5
    width: int = 16
    scale: Any = 1.0

    def __call__(self, key: jax.Array, observations: jax.Array) -> jax.Array:
        """The `[N, count]` values of the functions that this key draws."""
        size = observations.shape[-1]
        draws = jax.random.normal(key, (size + 1 + self.count, self.width))
        hidden = jnp.tanh(observations / jnp.asarray(self.scale) @ draws[:size] + draws[size])
        return hidden @ draws[size + 1 :].T / self.width**0.5


@dataclasses.dataclass(frozen=True)
class FunctionEquivalence:
    """Σ over v of (v(s') − v(s̃'))². `functions(key, observations)` gives `[N, M]`, with a new key at each update."""

    functions: Callable[[jax.Array, jax.Array], jax.Array]

    def __call__(self, key: jax.Array, predicted: jax.Array, real: jax.Array) -> jax.Array:
        values = self.functions(key, jnp.vstack([predicted, real]))
        if values.shape[:-1] != (2 * len(real),):
            raise UsageError(f"functions must give [observations, functions] values, not {list(values.shape)}.")
        return squared_error(key, *jnp.split(values, 2))


class PairNetwork(nn.Module):
    """A network of `[N]` observations and actions."""

    specs: Specs
    hidden: tuple[int, ...] = (64,)

    def inputs(self, observations: Any, actions: Any) -> jax.Array:
        spec = self.specs.observation
        if not isinstance(spec, dm_specs.Array):
            raise UsageError("this network takes observations that are one array, not a dictionary.")
        seen = as_floats(observations, spec, float).reshape(len(actions), -1)
        return jnp.hstack([seen, action_space(self.specs.action).encode(actions)])

    def fit_to(
        self,
        loss: Callable[..., jax.Array],
        key: jax.Array,
        steps: Transition,
        updates: int,
        batch_size: int,
        rate: float,
    ) -> Any:
        """Parameters that minimise the weighted mean of `loss(key, outputs, batch)`."""

        def mean_loss(params: Any, key: jax.Array) -> jax.Array:
            batch_key, loss_key = jax.random.split(key)
            batch = minibatch(steps, batch_key, batch_size)
            return (batch.weight * loss(loss_key, self.apply(params, batch.observation, batch.action), batch)).mean()

        init_key, fit_key = jax.random.split(key)
        return minimise(mean_loss, self.init(init_key, steps.observation[:1], steps.action[:1]), fit_key, updates, rate)


class NextObservation(PairNetwork):
    """Predicts the change in a vector of observations. `rank` limits each weight matrix, and `hidden=()` is linear."""

    rank: int | None = None

    @nn.compact
    def __call__(self, observations: jax.Array, actions: jax.Array) -> jax.Array:
        if observations.ndim != 2:
            raise UsageError(f"this model takes [N, numbers] observations, not {list(observations.shape)}.")
        return observations + perceptron(
            self.inputs(observations, actions), self.hidden, observations.shape[1], self.rank
        )

    def fit(
        self,
        key: jax.Array,
        steps: Transition,
        loss: Loss = squared_error,
        updates: int = 1000,
        batch_size: int = 64,
        learning_rate: float = 0.01,
    ) -> Any:
        """Parameters for `apply`. Transitions of weight 0 do not count."""

        def of_batch(key: jax.Array, predicted: jax.Array, batch: Transition) -> jax.Array:
            return loss(key, predicted, batch.next_observation)

        return self.fit_to(of_batch, key, steps, updates, batch_size, learning_rate)
