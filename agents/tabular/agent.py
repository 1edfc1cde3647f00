"""Q-learning, and Dyna-Q as Q-learning with a model."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..classical.agent import Metrics, OnlineAgent, before_learning, calibration
from ..classical.policies import epsilon_greedy
from ..classical.transitions import Transition
from ..protocols import Mode
from .models import TableModel
from .settings import QLearningSettings
from .sweeping import QRule, Sweeping, outcome_of


class TabularState(NamedTuple):
    params: jax.Array  # [S, A] action values
    table: Any = None  # what the model has learned
    agenda: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class QLearning(OnlineAgent):
    """Acts ε-greedily in training and greedily in evaluation. Ties are broken at random."""

    num_states: int
    num_actions: int
    settings: QLearningSettings

    @property
    def rule(self) -> QRule:
        return QRule(self.settings.discount, self.settings.step_size)

    def init(self, key: jax.Array) -> TabularState:
        return TabularState(jnp.full((self.num_states, self.num_actions), self.settings.initial_value, float))

    def values(self, params: jax.Array, state: jax.Array) -> jax.Array:
        return params[state]

    def probabilities(self, params: jax.Array, observation: jax.Array, mode: Mode) -> jax.Array:
        return epsilon_greedy(self.values(params, observation), self.settings.epsilon if mode == "train" else 0.0)

    def update(self, state: TabularState, key: jax.Array, step: Transition) -> tuple[TabularState, Metrics]:
        q = self.rule.learn(state.params, step)
        return TabularState(q), self.metrics(q, step)

    def metrics(self, q: jax.Array, step: Transition) -> Metrics:
        """The real step's error after learning. To read the old values too, XLA would copy the table."""
        value, target = q[step.observation, step.action], self.rule.target(q, outcome_of(step))
        return {"loss": step.weight * (target - value) ** 2} | calibration(step, value, target)


@dataclasses.dataclass(frozen=True, eq=False)
class DynaQ(QLearning):
    model: TableModel
    sweeping: Sweeping

    def init(self, key: jax.Array) -> TabularState:
        agenda = self.sweeping.init(self.num_states, self.num_actions)
        return TabularState(super().init(key).params, self.model.init(), agenda)

    def update(self, state: TabularState, key: jax.Array, step: Transition) -> tuple[TabularState, Metrics]:
        step, errors = before_learning(step, self.model.errors(state.table, step))
        table = self.model.learn(state.table, step)
        q, agenda = self.sweeping(self.rule, self.model, table, state.params, state.agenda, key, step)
        return TabularState(q, table, agenda), self.metrics(q, step) | errors | self.model.metrics(table, step)
