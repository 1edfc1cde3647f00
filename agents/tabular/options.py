"""Learning the values of options (Sutton, Precup and Singh 1999, sections 3 and 6)."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ...envs.errors import UsageError
from ...envs.protocols import FIRST, Specs
from ...planning.options.models import Option
from ..classical.agent import Metrics
from ..classical.policies import draw, policy_table
from ..classical.transitions import Transition
from ..protocols import Mode
from .agent import QLearning, TabularState
from .recipes import table_shape
from .settings import QLearningSettings


class Running(NamedTuple):
    """The option in progress: the acting memory, and each step's extras."""

    option: jax.Array
    start: jax.Array  # the state in which it was chosen
    reward: jax.Array  # discounted, before this step
    discount: jax.Array  # γ to the power of its steps before this one
    luck: jax.Array  # it ends on arrival if this is under β. Drawn early, so that learning knows before acting does.


@dataclasses.dataclass(frozen=True, eq=False)
class SemiMdpQLearning(QLearning):
    """Follows an option to its end, then Q(s, o) ← Q(s, o) + α [r + γ^k max Q(s', ·) − Q(s, o)].

    The parameters are `[S, O]`. An option that a time limit cuts short teaches nothing.
    """

    options: Option  # [S, O, ...]: the state comes first, as in the values

    def init(self, key: jax.Array) -> TabularState:
        return TabularState(jnp.full(self.options.initiation.shape, self.settings.initial_value, float))

    def values(self, params: jax.Array, state: jax.Array) -> jax.Array:
        """`[O]`, with −∞ for the options that cannot start here."""
        return jnp.where(self.options.initiation[state], params[state], -jnp.inf)

    def best_value(self, params: jax.Array, state: jax.Array) -> jax.Array:
        return self.values(params, state).max()

    def init_memory(self, env_index: jax.Array) -> Running:
        whole, real = jnp.zeros(len(env_index), jnp.int32), jnp.zeros(len(env_index))
        return Running(whole, whole, real, real, real - 1)

    def choose(self, params: Any, key: jax.Array, memory: Any, timestep: TimeStep, mode: Mode) -> tuple[Any, Any, Any]:
        state, keys = timestep.observation, jax.random.split(key, 3)
        ended = (timestep.step_type == FIRST) | self._ends(memory, state)
        option = draw(keys[0], self.probabilities(params, state, mode))
        fresh, older = Running(option, state, *jnp.array([0.0, 1.0, 0.0])), self._after(memory, timestep.reward)
        running = jax.tree.map(lambda new, old: jnp.where(ended, new, old), fresh, older)
        running = running._replace(luck=jax.random.uniform(keys[1]))
        return draw(keys[2], self.options.policy[state, running.option]), running, running

    def update(self, state: TabularState, key: jax.Array, step: Transition) -> tuple[TabularState, Metrics]:
        q, run = state.params, self._after(step.extras, step.reward)
        ends = step.weight * (self._ends(run, step.next_observation) | (step.discount == 0))
        target = run.reward + run.discount * step.discount * self.best_value(q, step.next_observation)
        error = ends * (target - q[run.start, run.option])
        return TabularState(q.at[run.start, run.option].add(self.settings.step_size * error)), {"loss": error**2}

    def _ends(self, running: Running, state: jax.Array) -> jax.Array:
        return running.luck < self.options.termination[state, running.option]

    def _after(self, running: Running, reward: jax.Array) -> Running:
        discount = running.discount * self.settings.discount
        return running._replace(reward=running.reward + running.discount * reward, discount=discount)


@dataclasses.dataclass(frozen=True, eq=False)
class IntraOptionQLearning(SemiMdpQLearning):
    """Acts alike, but every option learns from every step, towards r + γ [(1 − β) Q(s', o) + β max Q(s', ·)].

    The parameters are `[S, O, A]`: the value of an action and then the option. Q(s, o) is their mean under the option's
    policy. That is the paper's rule for deterministic options, and needs no importance weights for stochastic ones.
    """

    def init(self, key: jax.Array) -> TabularState:
        return TabularState(jnp.full(self.options.policy.shape, self.settings.initial_value, float))

    def values(self, params: jax.Array, state: jax.Array) -> jax.Array:
        return jnp.where(self.options.initiation[state], self._going_on(params, state), -jnp.inf)

    def update(self, state: TabularState, key: jax.Array, step: Transition) -> tuple[TabularState, Metrics]:
        q, arrival, taken = state.params, step.next_observation, (step.observation, slice(None), step.action)
        stops = self.options.termination[arrival]
        upon_arrival = (1 - stops) * self._going_on(q, arrival) + stops * self.best_value(q, arrival)
        errors = step.weight * (step.reward + self.settings.discount * step.discount * upon_arrival - q[taken])
        return TabularState(q.at[taken].add(self.settings.step_size * errors)), {"loss": jnp.square(errors).mean()}

    def _going_on(self, params: jax.Array, state: jax.Array) -> jax.Array:
        return (self.options.policy[state] * params[state]).sum(-1)


def smdp_q_learning(
    specs: Specs, options: Option, settings: QLearningSettings = QLearningSettings()
) -> SemiMdpQLearning:
    """Over the A actions, as options 0 to A − 1, and then `options`."""
    return SemiMdpQLearning(*table_shape(specs), settings, _after_the_actions(options, *table_shape(specs)))


def intra_option_q_learning(
    specs: Specs, options: Option, settings: QLearningSettings = QLearningSettings()
) -> IntraOptionQLearning:
    """Over the A actions, as options 0 to A − 1, and then `options`."""
    return IntraOptionQLearning(*table_shape(specs), settings, _after_the_actions(options, *table_shape(specs)))


def _after_the_actions(options: Option, states: int, actions: int) -> Option:
    initiation, policies, termination = (np.asarray(part) for part in options)
    if initiation.ndim == 1:
        initiation, policies, termination = initiation[None], policies[None], termination[None]
    for name, part in ("initiation", initiation), ("termination", termination):
        if part.shape != (len(policies), states):
            raise UsageError(
                f"the options' {name} must have shape [{len(policies)}, {states}], not {list(part.shape)}."
            )
    if not ((termination >= 0) & (termination <= 1)).all():
        raise UsageError("the options' termination must be chances from 0 to 1.")
    policies = [*np.arange(actions).repeat(states).reshape(actions, states), *policies]
    tables = np.stack([policy_table(policy, states, actions, "an option's policy") for policy in policies], 1)
    always = np.ones((actions, states))
    starts, stops = np.vstack([always, initiation]).T, np.vstack([always, termination]).T
    return Option(jnp.asarray(starts, bool), jnp.asarray(tables), jnp.asarray(stops, float))
