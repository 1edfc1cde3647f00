"""Q-learning from sequences, assembled from parts."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from dm_env import TimeStep

from ...envs.protocols import FIRST, LAST, LEGAL_ACTIONS, Specs, lookup
from ...planning.search.rollouts import only_legal
from ..networks.actions import DiscreteActions
from ..networks.inputs import senses
from ..protocols import Batch, LearnInfo, Mode, Steps
from ..replay import History, Prioritised, Sampling, Uniform
from ..replay.history import Recent
from .network import QNetwork
from .settings import QSettings
from .targets import NStepErrors, sequence_priority


class QState(NamedTuple):
    params: Any
    target_params: Any
    optimizer: Any
    updates: jax.Array


class Memory(NamedTuple):
    recent: Recent
    core: Any
    env_index: jax.Array


class Extras(NamedTuple):
    core: Any  # the state that the step was met with
    taken: jax.Array  # the Q values of the action taken and of the best, for a new window's priority
    best: jax.Array


@dataclasses.dataclass(frozen=True)
class QLearner:
    """Acts ε-greedily. Trains on `sequence` steps, after `burn_in` more have renewed the stored state."""

    specs: Specs
    settings: QSettings
    actions: DiscreteActions
    network: QNetwork
    optimizer: optax.GradientTransformation
    errors: NStepErrors
    penalty: Callable[..., Any]
    exploration: Callable[[jax.Array, jax.Array], jax.Array]
    sequence: int = 1
    burn_in: int = 0
    priority_exponents: tuple[float, float] | None = None  # alpha and beta

    @property
    def history(self) -> History:
        return History(self.settings.history, actions=1)

    @property
    def sampling(self) -> Sampling:
        exponents, length = self.priority_exponents, self.sequence + self.errors.td_steps
        sampler = Uniform() if exponents is None else Prioritised(self._first_priority, *exponents, floor=1e-4)
        lengths = Extras._make((1 - self.burn_in, length, length))  # only the state that the burn-in starts from
        context = self.history.context + self.burn_in
        return Sampling(self.settings.batch_size, length, context, None, self.sequence, sampler, lengths)

    def init(self, key: jax.Array) -> QState:
        memory, once = self.init_memory(jnp.arange(1)), jnp.zeros((1, 1))
        stack = self.history.stack(memory.recent, jnp.full(1, self.history.context))
        params = self.network.init(key, memory.core, jax.tree.map(lambda x: x[:, None], stack), once, once == 0)
        return QState(params, params, self.optimizer.init(params), jnp.int32(0))

    def acting_params(self, state: QState) -> tuple[Any, jax.Array]:
        return state.params, state.updates

    def init_memory(self, env_index: jax.Array) -> Memory:
        recent = self.history.init_memory(senses(self.specs.observation), len(env_index))
        return Memory(recent, self.network.core.start(len(env_index)), env_index)

    def act(
        self, params: tuple[Any, jax.Array], key: jax.Array, memory: Memory, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Memory, Extras]:
        recent, stack = self.history.observe(memory.recent, senses(timestep.observation), timestep.step_type)
        one_step = jax.tree.map(lambda x: x[:, None], (stack, timestep.reward, timestep.step_type == FIRST))
        core, values = self.network.bind(params[0])(memory.core, *one_step)
        values, legal = only_legal(values[:, 0], timestep.observation), lookup(timestep.observation, LEGAL_ACTIONS)
        epsilon: Any = (
            self.exploration(memory.env_index, params[1])[:, None] if mode == "train" else self.settings.eval_epsilon
        )
        action = self.actions.decode(self.actions.perturb(key, self.actions.encode(values.argmax(-1)), epsilon, legal))
        extras = Extras(memory.core, values[jnp.arange(len(action)), action], values.max(-1))
        return action, self.remember(Memory(recent, core, memory.env_index), action), extras

    def remember(self, memory: Memory, action: jax.Array) -> Memory:
        return memory._replace(recent=self.history.remember(memory.recent, action))

    def relabel(self, state: QState, key: jax.Array, batch: Batch) -> Batch:
        return batch._replace(labels=self.q_values(state.target_params, batch.steps))

    def learn(self, state: QState, key: jax.Array, batch: Batch) -> tuple[QState, LearnInfo]:
        timestep, action = self._trained((batch.steps.timestep, batch.steps.action))

        def loss(params: Any) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
            values = self.q_values(params, batch.steps)
            taken = jnp.take_along_axis(values, action[..., None], -1)[..., 0]
            errors = jax.vmap(self.errors)(timestep, taken, self.errors.bootstrap(values, batch.labels))
            return (batch.weights / batch.weights.max() * self.penalty(errors).sum(1)).mean(), (errors, taken)

        (total, (errors, taken)), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params, updates = optax.apply_updates(state.params, changes), state.updates + 1
        target_params = optax.tree.where(updates % self.settings.target_period == 0, params, state.target_params)
        played = timestep.step_type[:, 0] != LAST

        def mean_value(values: jax.Array) -> jax.Array:
            return jnp.where(played, self.errors.rescaling.apply_inv(values[:, 0]), 0).sum() / played.sum().clip(1)

        metrics = {
            "loss/total": total,
            "value/predicted": mean_value(taken),
            "value/target": mean_value(taken[:, :1] + errors[:, :1]),
            "gradient_norm": optax.tree.norm(gradients),
        }
        return QState(params, target_params, optimizer, updates), LearnInfo(metrics, sequence_priority(errors))

    def q_values(self, params: Any, steps: Steps) -> jax.Array:
        """`[B, T, A]` after the burn-in, which no gradient passes through."""
        timestep, start = steps.timestep, self.history.context
        recent = Recent(senses(timestep.observation), timestep.step_type, steps.action)

        def run(state: Any, times: jax.Array) -> tuple[Any, jax.Array]:
            stacks = jax.vmap(self.history.stack, (None, 1), 1)(recent, jnp.tile(times, (len(steps.action), 1)))
            first = timestep.step_type[:, times] == FIRST
            return self.network.bind(params)(state, stacks, timestep.reward[:, times], first)

        state = jax.tree.map(lambda x: x[:, start], steps.extras.core)
        if self.burn_in:
            state = jax.lax.stop_gradient(run(state, jnp.arange(start, start + self.burn_in))[0])
        values = run(state, jnp.arange(start + self.burn_in, steps.action.shape[1]))[1]
        return only_legal(values, self._trained(timestep.observation))

    def _trained(self, steps: Any) -> Any:
        return jax.tree.map(lambda x: x[:, self.history.context + self.burn_in :], steps)

    def _first_priority(self, steps: Steps) -> jax.Array:
        """From the Q values that acting stored."""
        return sequence_priority(
            jax.vmap(self.errors)(*self._trained((steps.timestep, steps.extras.taken, steps.extras.best)))
        )
