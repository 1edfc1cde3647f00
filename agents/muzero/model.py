"""A learned model in the form that search takes."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ...planning.search.types import RecurrentFnOutput, RootFnOutput
from ..replay.history import Stack
from .network import Network
from .support import Support


@dataclasses.dataclass(frozen=True)
class LearnedModel:
    """Values are for the player to move, so with two players the discount of a step is negative."""

    network: Network
    support: Support
    discount: float
    players: int

    def bind(self, params: Any) -> Network:
        return self.network.bind({"params": params})

    def value(self, params: Any, stack: Stack) -> jax.Array:
        network = self.bind(params)
        return self.support.mean(network.value(network.represent(stack)))

    def root(self, params: Any, stack: Stack) -> Any:
        network = self.bind(params)
        state = network.represent(stack)
        value = self.support.mean(network.value(state))
        return RootFnOutput(prior_logits=network.policy(state), value=value, embedding=state)

    def recurrent(self, params: Any, key: jax.Array, action: jax.Array, state: jax.Array) -> tuple[Any, Any]:
        network = self.bind(params)
        state = network.advance(state, action)
        step = RecurrentFnOutput(
            reward=self.support.mean(network.reward(state)),
            discount=jnp.full(action.shape, self.discount if self.players == 1 else -self.discount),
            prior_logits=network.policy(state),
            value=self.support.mean(network.value(state)),
        )
        return step, state
