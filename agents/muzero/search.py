"""The search parts: each turns a root and a model into an action, a policy target and a value."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import mctx

from ...planning import gumbel_muzero_policy, muzero_policy, qtransform_by_tree_min_max
from ...planning.search.engines import Engine
from ..protocols import Mode


class Position(NamedTuple):
    """A batch of roots to search."""

    params: Any
    root: Any
    recurrent_fn: Callable[..., Any]
    invalid_actions: jax.Array | None


class Decision(NamedTuple):
    action: jax.Array  # [B]
    policy: jax.Array  # [B, A]
    value: jax.Array  # [B]


class Search(Protocol):
    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision: ...


@dataclasses.dataclass(frozen=True)
class Puct:
    """MuZero's search. Training adds root noise and samples the visits; evaluation takes the most visited."""

    simulations: int
    dirichlet_alpha: float
    dirichlet_fraction: float
    temperatures: tuple[float, ...]
    temperature_updates: tuple[int, ...]
    engine: Engine = "auto"

    def temperature(self, updates: jax.Array) -> jax.Array:
        return jnp.array(self.temperatures)[jnp.sum(updates >= jnp.array(self.temperature_updates))]

    def __call__(self, key: jax.Array, position: Position, updates: jax.Array, mode: Mode) -> Decision:
        output = muzero_policy(
            position.params,
            key,
            position.root,
            position.recurrent_fn,
            self.simulations,
            position.invalid_actions,
            qtransform=qtransform_by_tree_min_max,
            dirichlet_alpha=self.dirichlet_alpha,
            dirichlet_fraction=self.dirichlet_fraction if mode == "train" else 0.0,
            temperature=self.temperature(updates) if mode == "train" else 0.0,
            engine=self.engine,
        )
        return Decision(output.action, output.action_weights, output.search_tree.node_values[:, 0])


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
        qvalues = output.search_tree.summary().qvalues
        return Decision(output.action, output.action_weights, qvalues[jnp.arange(len(qvalues)), output.action])
