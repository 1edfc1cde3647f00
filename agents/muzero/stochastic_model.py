"""Stochastic MuZero's model: an action leads to an afterstate, and a learned chance code from there to a state."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ...planning.search.chance import ChanceModel
from ...planning.search.types import ChanceRecurrentFnOutput, DecisionRecurrentFnOutput
from ..networks.residual import flatten_planes
from ..replay.history import Stack
from .model import LearnedModel, Predictions, Term, at_every_step
from .network import Network
from .targets import Targets


class ChanceEncoder(nn.Module):
    """Code logits for a transition. It sees both ends, because what chance did is their difference."""

    representation: nn.Module
    codes: int

    @nn.compact
    def __call__(self, before: Stack, after: Stack) -> jax.Array:
        both = jax.tree.map(lambda *ends: jnp.concatenate(ends, axis=1), before, after)
        # Unlike the heads it starts at random: if all transitions began with one code, they would keep it.
        features = flatten_planes(self.representation(both))
        return nn.Dense(self.codes)(nn.LayerNorm()(features.astype(jnp.float32)))


class ChanceNetwork(Network, kw_only=True):
    """`dynamics` gives the afterstate."""

    encoder: nn.Module
    chance_dynamics: nn.Module
    chance_head: nn.Module
    afterstate_value_head: nn.Module

    def __call__(self, stack: Stack, action: jax.Array) -> Any:
        state, code = self.represent(stack), self.encoder(stack, stack)
        own = self.chance_dynamics(state, code), self.chance_head(state), self.afterstate_value_head(state)
        return super().__call__(stack, action), own


@dataclasses.dataclass(frozen=True)
class StochasticModel(LearnedModel):
    """The codes are one-hot vectors, chosen by the encoder in training and by their predicted odds in search."""

    codes: int
    commitment_weight: float
    value_weight: float

    reads_future = True

    @property
    def recurrent(self) -> ChanceModel:
        def decide(params: Any, key: jax.Array, action: jax.Array, embedding: Any) -> tuple[Any, Any]:
            network = self.bind(params)
            afterstate = network.advance(embedding[0], action)
            value = self.support.mean(network.afterstate_value_head(afterstate))
            output = DecisionRecurrentFnOutput(chance_logits=network.chance_head(afterstate), afterstate_value=value)
            return output, (afterstate, embedding[1])

        def resolve(params: Any, key: jax.Array, code: jax.Array, embedding: Any) -> tuple[Any, Any]:
            state = self.bind(params).chance_dynamics(embedding[0], jax.nn.one_hot(code, self.codes))
            step, embedding = self._arrive(params, state, embedding[1])
            fields = {"value": step.value, "reward": step.reward, "discount": step.discount}
            return ChanceRecurrentFnOutput(action_logits=step.prior_logits, **fields), embedding

        return ChanceModel(decide, resolve)

    def unroll(self, params: Any, key: jax.Array, stacks: Stack, targets: Targets) -> Predictions:
        def advance(state: jax.Array, given: Any) -> tuple[jax.Array, jax.Array]:
            network = self.bind(params)
            afterstate = network.advance(state, given[0])
            return network.chance_dynamics(afterstate, given[1]), afterstate

        network = self.bind(params)
        before, after = (jax.tree.map(lambda x, part=part: x[:, part], stacks) for part in (slice(-1), slice(1, None)))
        soft = jax.nn.softmax(at_every_step(network.encoder, before, after))
        happened = targets.playing[:, :-1, None]  # an absorbing state has the one outcome 0
        hard = jax.nn.one_hot(jnp.where(happened[..., 0], soft.argmax(-1), 0), self.codes)
        straight_through = hard + jnp.where(happened, soft - jax.lax.stop_gradient(soft), 0)
        predicted, afterstates = self._unroll(params, stacks, targets, advance, (targets.action, straight_through))

        # Q(afterstate k) has the target of the state before its action.
        value = self.support.loss(at_every_step(network.afterstate_value_head, afterstates), targets.value[:, :-1])
        chance = optax.softmax_cross_entropy(at_every_step(network.chance_head, afterstates), hard)
        commitment = jnp.where(happened, (hard - soft) ** 2, 0).sum(-1)
        terms = {
            "afterstate_value": Term(value, targets.known, self.value_weight),
            "chance": Term(chance, targets.known),
            "commitment": Term(commitment, targets.known, self.commitment_weight),
        }
        return predicted._replace(terms=predicted.terms | terms)
