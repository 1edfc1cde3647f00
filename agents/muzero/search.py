"""The search parts: each turns a root and a model into an action, a policy target and a value."""

import dataclasses
import functools
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import mctx

from ...planning import gumbel_muzero_policy, muzero_policy, qtransform_by_tree_min_max
from ...planning.search.engines import Engine
from ...planning.search.qtransforms import QTransform
from ...planning.search.sampling import over_samples
from ..protocols import Mode
from .policies import Improved, SampledPolicy


class Position(NamedTuple):
    """A batch of roots to search."""

    params: Any
    root: Any
    recurrent_fn: Any
    invalid_actions: jax.Array | None
    opening: jax.Array | None = None  # [B], where a game is still in its opening, if it has one


class Decision(NamedTuple):
    action: jax.Array  # [B]
    policy: Any  # [B, A], or an `Improved`
    value: jax.Array  # [B]
    tree: Any


class Search(Protocol):
    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision: ...


@dataclasses.dataclass(frozen=True)
class Puct:
    """MuZero's search. Training adds root noise and samples the visits; evaluation takes the most visited.

    Where games have an opening, training also takes the most visited after it.
    """

    simulations: int
    dirichlet_alpha: float = 0.25
    dirichlet_fraction: float = 0.25
    temperatures: tuple[float, ...] = (1.0,)
    temperature_updates: tuple[int, ...] = ()
    engine: Engine = "auto"
    qtransform: QTransform = qtransform_by_tree_min_max
    exploration: float = 1.25

    def temperature(self, updates: jax.Array) -> jax.Array:
        return jnp.array(self.temperatures)[jnp.sum(updates >= jnp.array(self.temperature_updates))]

    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision:
        temperature = self.temperature(updates) * (1 if position.opening is None else position.opening[:, None])
        output = muzero_policy(
            position.params,
            key,
            position.root,
            position.recurrent_fn,
            self.simulations,
            position.invalid_actions,
            qtransform=self.qtransform,
            pb_c_init=self.exploration,
            valid_noise=True,
            dirichlet_alpha=self.dirichlet_alpha,
            dirichlet_fraction=self.dirichlet_fraction if mode == "train" else 0.0,
            temperature=temperature if mode == "train" else 0.0,
            engine=self.engine,
        )
        return Decision(output.action, output.action_weights, output.search_tree.node_values[:, 0], output.search_tree)


@dataclasses.dataclass(frozen=True)
class Gumbel:
    """Gumbel MuZero's search. The target is the improved policy; evaluation drops the Gumbel noise."""

    simulations: int
    considered_actions: int
    value_scale: float
    batch_rounds: bool = True
    engine: Engine = "auto"

    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision:
        output = gumbel_muzero_policy(
            position.params,
            key,
            position.root,
            position.recurrent_fn,
            self.simulations,
            position.invalid_actions,
            qtransform=functools.partial(mctx.qtransform_completed_by_mix_value, value_scale=self.value_scale),
            max_num_considered_actions=self.considered_actions,
            gumbel_scale=1.0 if mode == "train" else 0.0,
            engine=self.engine,
            batch_rounds=self.batch_rounds,
        )
        # The root's own mean would count the visits that halving spends on the actions it drops.
        summary, action = output.search_tree.summary(), output.action
        value = summary.qvalues[jnp.arange(len(action)), action]
        if position.opening is not None and mode == "train":
            by_visits = jax.random.categorical(jax.random.fold_in(key, 2), jnp.log(summary.visit_counts))
            action = jnp.where(position.opening, by_visits, action)
        return Decision(action, output.action_weights, value, output.search_tree)


@dataclasses.dataclass(frozen=True)
class Sampled:
    """Either search, over `samples` actions that each node draws from its policy."""

    search: Search
    policy: SampledPolicy
    samples: int
    wide: float  # the share of the root's that explore, in training

    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision:
        sample_key, search_key = jax.random.split(key)
        proposals = (self.policy.proposal(self.samples, wide) for wide in (0, self.wide if mode == "train" else 0))
        given = position.root, position.recurrent_fn, position.invalid_actions
        root, model, samples = over_samples(sample_key, *given, *proposals)
        position = position._replace(root=root, recurrent_fn=model, invalid_actions=samples.repeated)
        index, weights, value, tree = self.search(search_key, position, updates, mode)
        action = samples.actions[jnp.arange(len(index)), index]
        return Decision(action, Improved(samples.actions, weights, samples.logits), value, tree)
