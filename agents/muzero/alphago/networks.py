"""AlphaGo's four networks, and the players that they make."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from dm_env import TimeStep

from ....envs.protocols import LEGAL_ACTIONS, TO_PLAY, Env
from ....planning.matches import Memoryless
from ....planning.search.rollouts import GameTree, advance, only_legal, play_out
from ...replay.history import Stack
from ..support import Outcome
from ..true_model import as_stack


class Params(NamedTuple):
    supervised: Any
    rollout: Any
    reinforced: Any
    value: Any


class LinearPolicy(nn.Module):
    """The fast rollout policy: a linear softmax over the board's planes."""

    num_actions: int

    @nn.compact
    def __call__(self, stack: Stack) -> jax.Array:
        features = [x.reshape(len(x), -1).astype(jnp.float32) for x in jax.tree.leaves(stack.frames)]
        return nn.Dense(self.num_actions, kernel_init=nn.initializers.zeros)(jnp.concatenate(features, -1))


@dataclasses.dataclass(frozen=True)
class Networks:
    env: Env
    policy_network: nn.Module  # for both the supervised and the reinforced policy
    rollout_network: nn.Module
    value_network: nn.Module

    def init(self, key: jax.Array) -> Params:
        stack = as_stack(jax.vmap(self.env.reset)(key[None])[1].observation)
        modules = self.policy_network, self.rollout_network, self.value_network
        policy, rollout, value = (m.init(k, stack) for m, k in zip(modules, jax.random.split(key, 3), strict=True))
        return Params(policy, rollout, policy, value)

    def policy(self, params: Any, observation: Any) -> jax.Array:
        return only_legal(self.policy_network.bind(params)(as_stack(observation)), observation)

    def rollout(self, params: Any, observation: Any) -> jax.Array:
        return only_legal(self.rollout_network.bind(params)(as_stack(observation)), observation)

    def value(self, params: Any, observation: Any) -> jax.Array:
        return Outcome().mean(self.value_network.bind(params)(as_stack(observation)))

    def tree(self, prior_temperature: float, rollout_share: float) -> GameTree:
        """Priors from the supervised policy. A leaf's value mixes the value network's with a rollout's outcome."""

        def evaluate(params: Params, key: jax.Array, state: Any, timestep: TimeStep) -> tuple[jax.Array, jax.Array]:
            observation = timestep.observation
            outcome = play_out(self.env, lambda seen: self.rollout(params.rollout, seen), key, state, timestep)
            value = (1 - rollout_share) * self.value(params.value, observation) + rollout_share * outcome
            return jax.nn.log_softmax(self.policy(params.supervised, observation)) / prior_temperature, value

        return GameTree(self.env, evaluate)

    def players(self) -> dict[str, Memoryless]:
        """Each network by itself, playing its best move. Their parameters are the agent's `acting_params`."""

        def greedy(scores: Any) -> Memoryless:
            return Memoryless(
                lambda acting, key, state, at: scores(acting.params, key, state, at.observation).argmax(-1)
            )

        return {
            "supervised": greedy(lambda params, key, state, seen: self.policy(params.supervised, seen)),
            "rollout": greedy(lambda params, key, state, seen: self.rollout(params.rollout, seen)),
            "reinforced": greedy(lambda params, key, state, seen: self.policy(params.reinforced, seen)),
            "value": greedy(self._one_move_ahead),
        }

    def _one_move_ahead(self, params: Params, key: jax.Array, state: Any, observation: Any) -> jax.Array:
        def score(action: jax.Array) -> jax.Array:
            mover = observation[TO_PLAY]
            _, timestep, discount = advance(self.env, key, state, mover, jnp.full(len(mover), action), 1.0)
            return timestep.reward + discount * self.value(params.value, timestep.observation)

        return only_legal(jax.lax.map(score, jnp.arange(observation[LEGAL_ACTIONS].shape[-1])).T, observation)
