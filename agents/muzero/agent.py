"""The one agent of the MuZero family, assembled from parts."""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from dm_env import TimeStep

from ...envs.protocols import LEGAL_ACTIONS, TO_PLAY, Specs, lookup
from ..networks.inputs import senses
from ..protocols import Batch, LearnInfo, Mode, Steps
from ..replay import History, Prioritised, Sampling, Uniform
from ..replay.history import Recent, Stack
from .bootstrap import Bootstrap
from .losses import muzero_loss
from .model import LearnedModel
from .search import Decision, Position, Search
from .settings import FamilySettings
from .targets import Extras, bootstrap_times, make_targets, n_step_returns


class MuZeroState(NamedTuple):
    params: Any
    target_params: Any
    optimizer: Any
    updates: jax.Array


class ActingParams(NamedTuple):
    params: Any
    updates: jax.Array


class Labels(NamedTuple):
    values: jax.Array  # [B, K + 1], n-step returns
    searched: jax.Array  # [B], whether the window's extras are fresh


@dataclasses.dataclass(frozen=True)
class MuZero:
    """Acts by searching a model, and trains the model to predict what search and the environment gave."""

    specs: Specs
    settings: FamilySettings
    model: LearnedModel
    optimizer: optax.GradientTransformation
    search: Search
    bootstrap: Bootstrap
    reanalyze: float = 0.0  # the share of each batch that is searched again

    @property
    def history(self) -> History:
        return History(self.settings.history, self.settings.action_history)

    @property
    def sampling(self) -> Sampling:
        settings = self.settings
        length = settings.unroll + settings.td_steps + 1
        observed = length if self.bootstrap.reads_observations else settings.unroll + 1 if self.reanalyze else 1
        prioritised = Prioritised(self._first_priority, settings.priority_exponent, settings.importance_exponent)
        sampler = prioritised if settings.priority_exponent else Uniform()
        return Sampling(settings.batch_size, length, self.history.context, observed, sampler=sampler)

    def init(self, key: jax.Array) -> MuZeroState:
        action = jnp.zeros(1, jnp.int32)
        stack = self.history.stack(self.init_memory(action), action + self.history.context)
        params = self.model.network.init(key, stack, action)["params"]
        return MuZeroState(params, params, self.optimizer.init(params), jnp.int32(0))

    def acting_params(self, state: MuZeroState) -> ActingParams:
        return ActingParams(state.params, state.updates)

    def init_memory(self, env_index: jax.Array) -> Recent:
        return self.history.init_memory(senses(self.specs.observation), len(env_index))

    def act(
        self, params: ActingParams, key: jax.Array, memory: Recent, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Recent, Extras]:
        memory, stack = self.history.observe(memory, senses(timestep.observation), timestep.step_type)
        decision = self._decide(params, key, stack, lookup(timestep.observation, LEGAL_ACTIONS), mode)
        to_play = lookup(timestep.observation, TO_PLAY)
        to_play = jnp.zeros_like(timestep.step_type) if to_play is None else to_play
        extras = Extras(decision.policy, decision.value, to_play.astype(jnp.int8))
        return decision.action, self.history.remember(memory, decision.action), extras

    def relabel(self, state: MuZeroState, key: jax.Array, batch: Batch) -> Batch:
        steps, size = batch.steps, len(batch.weights)
        count = math.ceil(self.reanalyze * size)
        if count:
            steps = self._search_again(state, key, steps, count)

        def target_value(times: jax.Array) -> jax.Array:
            return self.model.value(state.target_params, self._stacks(steps, times)).reshape(times.shape)

        windows = self._from_root(steps)
        times = self._bootstrap_times(windows, self.settings.unroll + 1)
        values = self._returns(windows, self.bootstrap(windows, times, target_value))
        return Batch(steps, batch.weights, Labels(values, jnp.arange(size) < count))

    def learn(self, state: MuZeroState, key: jax.Array, batch: Batch) -> tuple[MuZeroState, LearnInfo]:
        windows, (values, searched) = self._from_root(batch.steps), batch.labels
        size, num_actions = len(values), windows.extras.policy.shape[-1]
        random_actions = jax.random.randint(key, (size, self.settings.unroll), 0, num_actions)
        targets = jax.vmap(make_targets)(windows, values, random_actions)
        roots = self._stacks(batch.steps, jnp.zeros((size, 1), jnp.int32))
        gradients, metrics = jax.grad(muzero_loss, has_aux=True)(
            state.params, self.model, roots, targets, batch.weights, self.settings.value_weight
        )
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params, updates = optax.apply_updates(state.params, changes), state.updates + 1
        target_params = optax.periodic_update(params, state.target_params, updates, self.settings.target_period)

        metrics["gradient_norm"] = optax.tree.norm(gradients)
        info = LearnInfo(metrics, priorities=jnp.abs(windows.extras.value[:, 0] - values[:, 0]))
        if self.reanalyze:
            extras = jax.tree.map(lambda x: x[:, : values.shape[1]], windows.extras)
            info = info._replace(extras=extras, refreshed=jnp.broadcast_to(searched[:, None], values.shape))
        return MuZeroState(params, target_params, optimizer, updates), info

    def _decide(
        self, acting: ActingParams, key: jax.Array, stack: Stack, legal: jax.Array | None, mode: Mode
    ) -> Decision:
        root = self.model.root(acting.params, stack)
        position = Position(acting.params, root, self.model.recurrent, None if legal is None else legal == 0)
        return self.search(key, position, acting.updates, mode)

    def _search_again(self, state: MuZeroState, key: jax.Array, steps: Steps, count: int) -> Steps:
        """Reanalyze: new policies and values at every unrolled step of the first `count` windows."""
        depth = self.settings.unroll + 1
        chosen = jax.tree.map(lambda x: x[:count], steps)
        unrolled = slice(self.history.context, self.history.context + depth)
        legal = lookup(chosen.timestep.observation, LEGAL_ACTIONS)
        legal = None if legal is None else legal[:, unrolled].reshape(count * depth, -1)
        stacks = self._stacks(chosen, jnp.broadcast_to(jnp.arange(depth), (count, depth)))
        decision = self._decide(self.acting_params(state), key, stacks, legal, "train")
        extras = steps.extras._replace(
            policy=steps.extras.policy.at[:count, unrolled].set(decision.policy.reshape(count, depth, -1)),
            value=steps.extras.value.at[:count, unrolled].set(decision.value.reshape(count, depth)),
        )
        return steps._replace(extras=extras)

    def _first_priority(self, steps: Steps) -> jax.Array:
        """|search value − n-step return|, from what acting stored."""
        windows = self._from_root(steps)
        bootstrap = jnp.take_along_axis(windows.extras.value, self._bootstrap_times(windows, 1), axis=1)
        return jnp.abs(windows.extras.value[:, 0] - self._returns(windows, bootstrap)[:, 0])

    def _from_root(self, steps: Steps) -> Steps:
        return jax.tree.map(lambda x: x[:, self.history.context :], steps)

    def _stacks(self, steps: Steps, times: jax.Array) -> Stack:
        """The network's inputs at `[B, M]` times after each root, as one batch of B·M."""
        recent = Recent(senses(steps.timestep.observation), steps.timestep.step_type, steps.action)
        stacks = jax.vmap(self.history.stack, (None, 1), 1)(recent, times + self.history.context)
        return jax.tree.map(lambda x: x.reshape(times.size, *x.shape[2:]), stacks)

    def _bootstrap_times(self, windows: Steps, count: int) -> jax.Array:
        return jax.vmap(functools.partial(bootstrap_times, count=count, td_steps=self.settings.td_steps))(windows)

    def _returns(self, windows: Steps, bootstrap: jax.Array) -> jax.Array:
        returns = functools.partial(n_step_returns, td_steps=self.settings.td_steps, discount=self.model.discount)
        return jax.vmap(returns)(windows, bootstrap)
