"""The behaviour of the Dreamers: an actor and a critic, learned in imagination from every replayed state."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from ...planning.imagination import imagine
from ...planning.returns import lambda_returns
from ..networks.precision import cast_weights
from .estimators import Reinforce, ReturnScale, SlowRegulariser, TargetCritic, ValueGradient
from .outputs import Head
from .rssm import State
from .world_model import Sequence, WorldModel, merge_time, split_time


class Averages(NamedTuple):
    """What the behaviour keeps between updates, beside its parameters."""

    slow_critic: Any
    percentiles: jax.Array


class Imagined(NamedTuple):
    """Time first, from N start states."""

    states: State  # [H + 1, N, ...]
    actions: jax.Array  # [H, N, A]
    rewards: jax.Array  # [H + 1, N]
    discounts: jax.Array  # [H + 1, N], with gamma in them
    values: jax.Array  # [H + 1, N]
    returns: jax.Array  # [H, N]


@dataclasses.dataclass(frozen=True)
class ActorCritic:
    world: WorldModel
    actor: Head
    critic: Head
    estimator: Reinforce | ValueGradient
    steadier: SlowRegulariser | TargetCritic
    return_scale: ReturnScale
    horizon: int
    return_lambda: float
    entropy_weight: float

    def init(self, key: jax.Array, state: State) -> tuple[dict[str, Any], Averages]:
        heads = zip(("actor", "critic"), (self.actor, self.critic), jax.random.split(key), strict=True)
        params = {name: head.init(key, state.features)["params"] for name, head, key in heads}
        return params, Averages(params["critic"], jnp.zeros(2))

    def act(self, params: Any, key: jax.Array, state: State, legal: jax.Array | None, greedy: bool) -> jax.Array:
        policy = self._policy(params["actor"], state.features)
        policy = policy if legal is None else policy.among(legal)
        return policy.mode() if greedy else policy.sample(self._action_noise(key, (len(state.deter),)))

    def noise(self, key: jax.Array, starts: int) -> tuple[jax.Array, jax.Array]:
        latent_key, action_key = jax.random.split(key)
        shape = self.horizon, starts
        return self.world.rssm.latent.noise(latent_key, shape), self._action_noise(action_key, shape)

    def imagine(self, params: Any, averages: Averages, start: State, noise: Any) -> Imagined:
        """Only the actor's parameters can get a gradient from here, and only if the estimator lets them."""
        frozen, dtype = stop_gradient(params), self.world.rssm.dtype
        world = {"rssm": cast_weights(frozen["rssm"], dtype)}
        actor = cast_weights(self.estimator.through_model(params["actor"]), dtype)
        states, actions = imagine(
            lambda state, action, noise: self.world.advance(world, state, action, noise),
            lambda state, noise: self._policy(actor, stop_gradient(state.features)).sample(noise),
            stop_gradient(start),
            noise,
        )
        rewards, discounts = self.world.predict(frozen, states.features)
        critic = self.steadier.bootstrap_params(frozen["critic"], averages.slow_critic)
        values = self._value(critic, states.features).mean()
        returns = lambda_returns(rewards, discounts, values, self.return_lambda)
        return Imagined(states, actions, rewards, discounts, values, returns)

    def losses(
        self, params: Any, averages: Averages, sequence: Sequence, posterior: State, noise: Any
    ) -> tuple[dict[str, jax.Array], Averages, dict[str, jax.Array]]:
        """Each term without its weight, the new averages, and metrics."""
        imagined = self.imagine(params, averages, merge_time(posterior), noise)
        averages = averages._replace(percentiles=self.return_scale.update(averages.percentiles, imagined.returns))
        scale = self.return_scale.scale(averages.percentiles)
        features = stop_gradient(imagined.states.features)
        weights = stop_gradient(jnp.cumprod(imagined.discounts, axis=0))[:-1]

        # XLA fails to compile the first layer for an H100, at some sizes, if it may fuse this slice into it.
        policy = self._policy(params["actor"], jax.lax.optimization_barrier(features[:-1]))
        objective = self.estimator.objective(policy, imagined.actions, imagined.returns, imagined.values[:-1])
        # Over all H + 1 states, so that the critic's forward pass is the one that gave the values.
        # XLA fails to compile the loss for an H100 if the unused last target is concatenated.
        targets = jnp.pad(imagined.returns, ((0, 1), (0, 0)))
        first_returns = split_time(stop_gradient(imagined.returns[0]), len(sequence.reward))
        losses = {
            "actor": -weights * (objective / scale + self.entropy_weight * policy.entropy()),
            "critic": weights * self._critic_loss(params, averages, features, targets)[:-1],
            "replay_critic": self._replay_critic_loss(params, averages, sequence, posterior, first_returns),
        }
        metrics = {
            "actor/entropy": policy.entropy().mean(),
            "imagined/reward": imagined.rewards.mean(),
            "imagined/return_scale": scale,
            "value/predicted": imagined.values[0].mean(),
            "value/target": first_returns.mean(),
        }
        return losses, averages, metrics

    def after_update(self, params: Any, averages: Averages, updates: jax.Array) -> Averages:
        return averages._replace(slow_critic=self.steadier.follow(params["critic"], averages.slow_critic, updates))

    def _replay_critic_loss(
        self, params: Any, averages: Averages, sequence: Sequence, posterior: State, bootstrap: jax.Array
    ) -> jax.Array:
        """Returns of real rewards, completed by imagination's. Its gradient reaches the world model."""
        discounts, lambdas = self.world.discount * sequence.continues, self.return_lambda * ~sequence.is_last
        returns = lambda_returns(sequence.reward, discounts, bootstrap, lambdas)
        return ~sequence.is_last[:-1] * self._critic_loss(params, averages, posterior.features[:-1], returns)

    def _critic_loss(self, params: Any, averages: Averages, features: jax.Array, returns: jax.Array) -> jax.Array:
        output = self._value(params["critic"], features)
        return self.steadier.loss(output, returns, lambda: self._value(averages.slow_critic, features).mean())

    def _policy(self, params: Any, features: jax.Array) -> Any:
        return self.actor.apply({"params": params}, features)

    def _value(self, params: Any, features: jax.Array) -> Any:
        return self.critic.apply({"params": params}, features)

    def _action_noise(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        distribution: Any = self.actor.output
        return distribution.noise(key, (*shape, self.actor.size // distribution.outputs_per_action))
