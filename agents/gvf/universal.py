"""A universal value function approximator (Schaul, Horgan, Gregor and Silver 2015): values for any goal."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ..classical.fitting import minimise
from ..classical.layers import perceptron

ADVANTAGE_WEIGHT = 30


class UVFA(nn.Module):
    """Q(s, a, g) = φ(s, a)ᵀψ(g), with one network for states and one for goals."""

    num_actions: int
    rank: int = 32
    hidden: tuple[int, ...] = (64, 64)

    @nn.compact
    def __call__(self, states: jax.Array, goals: jax.Array) -> jax.Array:
        """The `[S, G, A]` values of `[S, ...]` state features for `[G, ...]` goal features."""
        phi = perceptron(states, self.hidden, self.num_actions * self.rank).reshape(len(states), -1, self.rank)
        return jnp.einsum("sak,gk->sga", phi, perceptron(goals, self.hidden, self.rank)) / self.rank

    def fit(
        self, key: jax.Array, states: Any, goals: Any, values: Any, updates: int = 3000, learning_rate: float = 0.01
    ) -> Any:
        """Parameters for `apply`, given the `[S, G, A]` values of some goals, from an `ActionHorde` or `evaluate`."""
        states, goals = jnp.asarray(states, float), jnp.asarray(goals, float)
        if jnp.shape(values) != (wanted := (len(states), len(goals), self.num_actions)):
            raise UsageError(
                f"values must have shape {list(wanted)}: states, goals, actions. Not {list(jnp.shape(values))}."
            )

        def loss(params: Any, _: jax.Array) -> jax.Array:
            errors = self.apply(params, states, goals) - values
            # Acting depends on the differences between actions, which are small beside the values.
            return jnp.square(errors).mean() + ADVANTAGE_WEIGHT * errors.var(-1).mean()

        return minimise(loss, self.init(key, states, goals), key, updates, learning_rate)
