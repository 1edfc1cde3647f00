"""Linear Dyna, for control and for prediction."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.protocols import Specs
from ...planning.linear import RUNAWAY, LinearModel
from ..classical.agent import Metrics, OnlineAgent, before_learning, calibration, watched_loss
from ..classical.features import Features
from ..classical.policies import Policy, epsilon_greedy
from ..classical.spaces import count_actions
from ..classical.transitions import Transition, example_of
from ..protocols import Mode
from .models import empty_model, learn_step, step_errors
from .settings import LinearDynaSettings
from .sweeping import Backups, Sweeping


class LinearParams(NamedTuple):
    weights: jax.Array  # [d]: θ, with v = θᵀφ
    model: LinearModel


class LinearState(NamedTuple):
    params: LinearParams
    agenda: Any
    steps: jax.Array
    largest_reward: jax.Array


@dataclasses.dataclass(frozen=True, eq=False)
class LinearDyna(OnlineAgent):
    """After each step: TD(0), the model's update, then planning. It acts ε-greedily on one step in the model."""

    specs: Specs
    settings: LinearDynaSettings
    features: Features
    sweeping: Sweeping

    @property
    def num_models(self) -> int:
        return count_actions(self.specs)

    def init(self, key: jax.Array) -> LinearState:
        size = self.features.size
        agenda = self.sweeping.init(size, self.features.active(example_of(self.specs.observation)))
        params = LinearParams(jnp.zeros(size), empty_model(size, self.num_models))
        return LinearState(params, agenda, jnp.int32(0), jnp.float32(0))

    def value(self, params: LinearParams, observation: Any) -> jax.Array:
        return self.features.active(observation).dot(params.weights)

    def probabilities(self, params: LinearParams, observation: Any, mode: Mode) -> jax.Array:
        backups = Backups(params.model, self.settings.discount, 0)
        values = backups.action_values(params.weights, self.features.active(observation))
        return epsilon_greedy(values, self.settings.epsilon if mode == "train" else 0.0)

    def update(self, state: LinearState, key: jax.Array, step: Transition) -> tuple[LinearState, Metrics]:
        settings, (weights, model) = self.settings, state.params
        phi, following = self.features.active(step.observation), self.features.active(step.next_observation)
        following = following._replace(values=step.discount * following.values)
        action = step.action % self.num_models
        lesson = phi, action, step.reward, following.dense(self.features.size)
        step, misses = before_learning(step, jnp.stack([jnp.abs(miss).sum() for miss in step_errors(model, *lesson)]))
        pace = step.weight / (1 + state.steps / (settings.decay_steps or jnp.inf))
        rate, model_rate = pace * settings.step_size, pace * settings.model_step_size

        value, target = phi.dot(weights), step.reward + settings.discount * following.dot(weights)
        error = step.weight * (target - value)
        weights = phi.add_to(weights, rate * error)
        model = learn_step(model, *lesson, model_rate)
        backups = Backups(model, settings.discount, rate)
        weights, agenda = self.sweeping(backups, weights, state.agenda, key, phi, error)

        largest = jnp.maximum(state.largest_reward, jnp.abs(step.reward))
        # The weight of a feature that the real steps have left behind can run away too, and so can the model.
        sound = jnp.isfinite(watched_loss(weights * jnp.abs(phi.values).max(), largest))
        sound &= jnp.abs(model.transitions[phi.indices, action]).max() <= RUNAWAY
        state = LinearState(LinearParams(weights, model), agenda, state.steps + (step.weight > 0), largest)
        loss = jnp.where(sound, watched_loss(error, largest), jnp.inf)
        return state, {"loss": loss} | calibration(step, value, target) | misses


@dataclasses.dataclass(frozen=True, eq=False)
class LinearPrediction(LinearDyna):
    """Follows a fixed policy, and learns its values with one model of where that policy leads."""

    policy: Policy

    @property
    def num_models(self) -> int:
        return 1

    def probabilities(self, params: LinearParams, observation: Any, mode: Mode) -> jax.Array:
        return self.policy(observation)
