"""The one agent of the MuZero family, assembled from parts."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from dm_env import TimeStep

from ...envs.protocols import LEGAL_ACTIONS, TO_PLAY, Env, Specs, lookup
from ..networks.inputs import senses
from ..protocols import ActingParams, Batch, LearnInfo, Mode, Steps
from ..replay import History, Prioritised, Sampling, Uniform
from ..replay.history import Recent, Stack
from .augmentation import unchanged
from .bootstrap import Bootstrap, SearchValue
from .losses import ExtraLoss, Loss
from .model import Model, at_every_step
from .network import cast_for_search
from .returns import Lookahead, NStep, Returns
from .search import Decision, Position, Search
from .settings import FamilySettings
from .succession import Periodic, Succession
from .targets import Extras, make_targets


class MuZeroState(NamedTuple):
    params: Any
    target_params: Any
    optimizer: Any
    updates: jax.Array


class Labels(NamedTuple):
    values: jax.Array  # [B, K + 1], returns
    searched: jax.Array  # [B], whether the window's extras are fresh


@dataclasses.dataclass(frozen=True)
class MuZero:
    """Acts by searching a model, and trains the model to predict what search and the environment gave."""

    specs: Specs
    settings: FamilySettings
    model: Model
    optimizer: optax.GradientTransformation
    search: Search
    bootstrap: Bootstrap
    reanalyze: float = 0.0  # the share of each batch that is searched again
    returns: Returns = dataclasses.field(default_factory=NStep)
    extra_losses: tuple[ExtraLoss, ...] = ()
    augment: Callable[[jax.Array, Stack], Stack] = unchanged
    succession: Succession = dataclasses.field(default_factory=Periodic)

    @property
    def simulator(self) -> Env | None:
        return getattr(self.model, "simulator", None)

    @property
    def offline_obstacle(self) -> str | None:
        if self.reanalyze < 1 or not self.bootstrap.reads_observations:
            return "its targets come from its own acting.\nTry muzero_reanalyze with --agent.reanalyze 1."
        return None

    @property
    def history(self) -> History:
        return History(self.settings.history, self.settings.action_history, self.settings.opening_moves is not None)

    @property
    def sampling(self) -> Sampling:
        settings, depth = self.settings, self.settings.unroll + 1
        length = depth + settings.td_steps
        observed = length if self.bootstrap.reads_observations else depth if self.reanalyze else self._stacks_trained
        prioritised = Prioritised(self._first_priority, settings.priority_exponent, settings.importance_exponent)
        sampler = prioritised if settings.priority_exponent else Uniform()
        lengths: Any = Extras._make((depth, length, length, length))  # a game's worth of policies would be huge
        return Sampling(settings.batch_size, length, self.history.context, observed, 1, sampler, lengths)

    def init(self, key: jax.Array) -> MuZeroState:
        stack = self.history.stack(self.init_memory(jnp.arange(1)), jnp.full(1, self.history.context))
        params = self.model.init(key, stack, self._random_actions(key, 1))
        for index, part in enumerate(self.extra_losses):
            state = self.model.root(params, key, stack, None).embedding[0]
            params = params | {part.name: part.init(jax.random.fold_in(key, index), state)}
        return MuZeroState(params, params, self.optimizer.init(params), jnp.int32(0))

    def acting_params(self, state: MuZeroState) -> ActingParams:
        return ActingParams(self.succession.acting(state.params, state.target_params), state.updates)

    def init_memory(self, env_index: jax.Array) -> Recent:
        return self.history.init_memory(senses(self.specs.observation), len(env_index))

    def act(
        self, params: ActingParams, key: jax.Array, memory: Recent, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Recent, Extras]:
        memory, stack = self.history.observe(memory, senses(timestep.observation), timestep.step_type)
        opening = None if memory.moves is None else memory.moves < self.settings.opening_moves
        decision = self._decide(params, key, stack, timestep.observation, opening, mode)
        to_play = lookup(timestep.observation, TO_PLAY)
        to_play = jnp.zeros_like(timestep.step_type) if to_play is None else to_play
        acted_at = jnp.full(len(to_play), params.updates) if self.returns.reads_age else None
        extras = Extras(decision.policy, decision.value, to_play.astype(jnp.int8), acted_at)
        return decision.action, self.remember(memory, decision.action), extras

    def search_tree(self, params: ActingParams, key: jax.Array, memory: Recent, timestep: TimeStep) -> Any:
        _, stack = self.history.observe(memory, senses(timestep.observation), timestep.step_type)
        return self._decide(params, key, stack, timestep.observation, None, "eval").tree

    def remember(self, memory: Recent, action: jax.Array) -> Recent:
        return self.history.remember(memory, action)

    def relabel(self, state: MuZeroState, key: jax.Array, batch: Batch) -> Batch:
        steps, size = batch.steps, len(batch.weights)
        count = math.ceil(self.reanalyze * size)
        if count:
            steps = self._search_again(state, key, steps, count)

        def target_value(times: jax.Array) -> jax.Array:
            return at_every_step(lambda x: self.model.value(state.target_params, key, x), self._stacks(steps, times))

        ahead = self._lookahead(steps, self.settings.unroll + 1, self.bootstrap, target_value)
        values = self.returns(dataclasses.replace(ahead, updates=state.updates))
        return Batch(steps, batch.weights, Labels(values, jnp.arange(size) < count))

    def learn(self, state: MuZeroState, key: jax.Array, batch: Batch) -> tuple[MuZeroState, LearnInfo]:
        settings, windows, (values, searched) = self.settings, self._from_root(batch.steps), batch.labels
        action_key, augment_key, model_key, succession_key = jax.random.split(key, 4)
        targets = jax.vmap(make_targets)(
            windows, values, self._random_actions(action_key, len(values), settings.unroll)
        )
        stacks = self.augment(augment_key, self._stacks(batch.steps, _first_times(len(values), self._stacks_trained)))
        loss = Loss(settings.value_weight, settings.root_weight, self.extra_losses)
        gradients, (metrics, predicted) = jax.grad(loss, has_aux=True)(
            state.params, self.model, model_key, stacks, targets, self._annealed(batch.weights, state.updates)
        )
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params, updates = optax.apply_updates(state.params, changes), state.updates + 1
        target_params, contest = self.succession(self, succession_key, params, state.target_params, updates)

        metrics |= contest | {"gradient_norm": optax.tree.norm(gradients)}
        estimate = windows.extras.value[:, 0] if settings.priorities == "search" else predicted
        info = LearnInfo(metrics, priorities=jnp.abs(estimate - values[:, 0]))
        if self.reanalyze:
            extras = jax.tree.map(lambda x: x[:, : values.shape[1]], windows.extras)
            info = info._replace(extras=extras, refreshed=jnp.broadcast_to(searched[:, None], values.shape))
        return MuZeroState(params, target_params, optimizer, updates), info

    def _decide(
        self, acting: ActingParams, key: jax.Array, stack: Stack, observation: Any, opening: Any, mode: Mode
    ) -> Decision:
        params = cast_for_search(getattr(self.model, "network", None), acting.params)
        root = self.model.root(params, jax.random.fold_in(key, 2**16), stack, observation)
        legal = lookup(observation, LEGAL_ACTIONS)
        # A finished game may have no legal action. Its search counts for nothing, but must stay finite.
        invalid = None if legal is None else (legal == 0) & legal.any(-1, keepdims=True)
        position = Position(params, root, self.model.recurrent, invalid, opening)
        return self.search(key, position, acting.updates, mode)

    def _search_again(self, state: MuZeroState, key: jax.Array, steps: Steps, count: int) -> Steps:
        """Reanalyze: new policies and values at every unrolled step of the first `count` windows."""
        depth = self.settings.unroll + 1
        chosen = jax.tree.map(lambda x: x[:count], steps)
        unrolled = slice(self.history.context, self.history.context + depth)
        fresh = at_every_step(
            lambda stack, seen: self._decide(self.acting_params(state), key, stack, seen, None, "train")[1:3],
            self._stacks(chosen, _first_times(count, depth)),
            jax.tree.map(lambda x: x[:, unrolled], chosen.timestep.observation),
        )
        stored = steps.extras.policy, steps.extras.value
        policy, value = jax.tree.map(lambda old, new: old.at[:count, unrolled].set(new), stored, fresh)
        return steps._replace(extras=steps.extras._replace(policy=policy, value=value))

    def _first_priority(self, steps: Steps) -> jax.Array:
        """|search value − n-step return|, from what acting stored."""
        ahead = self._lookahead(steps, 1, SearchValue(), None)
        return jnp.abs(ahead.windows.extras.value[:, 0] - ahead.n_step()[:, 0])

    def _annealed(self, weights: jax.Array, updates: jax.Array) -> jax.Array:
        """The importance weights, with β raised from where the sampler has it towards 1."""
        first, span = self.settings.importance_exponent, self.settings.importance_updates
        return weights if span is None else weights ** (1 + (1 / first - 1) * jnp.minimum(updates / span, 1))

    def _lookahead(self, steps: Steps, count: int, bootstrap: Bootstrap, target_value: Any) -> Lookahead:
        windows, td_steps = self._from_root(steps), self.settings.td_steps
        return Lookahead(windows, count, td_steps, self.model.discount, lambda at: bootstrap(windows, at, target_value))

    def _from_root(self, steps: Steps) -> Steps:
        return jax.tree.map(lambda x: x[:, self.history.context :], steps)

    @property
    def _stacks_trained(self) -> int:
        return self.settings.unroll + 1 if any(part.reads_future for part in (self.model, *self.extra_losses)) else 1

    def _stacks(self, steps: Steps, times: jax.Array) -> Stack:
        """The network's inputs at `[B, M]` times after each root."""
        recent = Recent(senses(steps.timestep.observation), steps.timestep.step_type, steps.action)
        return jax.vmap(self.history.stack, (None, 1), 1)(recent, times + self.history.context)

    def _random_actions(self, key: jax.Array, *shape: int) -> jax.Array:
        space = self.model.policy.actions
        return space.decode(space.random(key, math.prod(shape), None).reshape(*shape, space.size))


def _first_times(windows: int, count: int) -> jax.Array:
    return jnp.broadcast_to(jnp.arange(count), (windows, count))
