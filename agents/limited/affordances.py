"""Affordances learned from experience, and the data for a model that holds only there (Khetarpal et al. 2020)."""

import dataclasses
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ...envs.errors import UsageError
from ..classical.layers import perceptron
from ..classical.spaces import shape_given
from ..classical.transitions import Transition, example_transition
from .networks import PairNetwork


class Affordances(PairNetwork):
    """The logits that an action completes each intent. `completed` says which of `[I]` intents one transition did."""

    completed: Callable[[Transition], Any] = dataclasses.field(kw_only=True)

    def __post_init__(self) -> None:
        if len(shape := self.intents) != 1:
            raise UsageError(f"completed must give one truth value for each intent, not shape {list(shape)}.")
        super().__post_init__()

    @property
    def intents(self) -> tuple[int, ...]:
        return shape_given("completed", self.completed, example_transition(self.specs))

    @nn.compact
    def __call__(self, observations: Any, actions: Any) -> jax.Array:
        return perceptron(self.inputs(observations, actions), self.hidden, self.intents[0])

    def fit(
        self, key: jax.Array, steps: Transition, updates: int = 1000, batch_size: int = 128, learning_rate: float = 0.03
    ) -> Any:
        def loss(_: jax.Array, logits: jax.Array, batch: Transition) -> jax.Array:
            return optax.sigmoid_binary_cross_entropy(logits, jax.vmap(self.completed)(batch).astype(float)).sum(-1)

        return self.fit_to(loss, key, steps, updates, batch_size, learning_rate)

    def achievement(self, params: Any, observations: Any, actions: Any) -> jax.Array:
        """The `[N]` chances of each pair's likeliest intent, for `planning.affordances.afforded`."""
        return jax.nn.sigmoid(jnp.asarray(self.apply(params, observations, actions))).max(-1)

    def only_afforded(self, params: Any, steps: Transition, threshold: float = 0.5) -> Transition:
        """The data for a partial model: transitions from pairs that afford no intent get weight 0."""
        holds = self.achievement(params, steps.observation, steps.action) >= threshold
        return steps._replace(weight=steps.weight * holds)
