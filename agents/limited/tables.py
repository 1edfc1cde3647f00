"""Transition tables of low rank, fitted by likelihood or for value equivalence (Grimm et al. 2020)."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.tabular.checks import check_size
from ...envs.tabular.mdp import TabularMDP
from ...planning.exact.backup import expected
from ..classical.fitting import minimise


class Factors(NamedTuple):
    """P_a = D_a K_a. Each row of both is a distribution."""

    into: jax.Array  # [A, S, rank]
    out_of: jax.Array  # [A, rank, S]


Loss = Callable[[Factors, TabularMDP], jax.Array]
"""The `[S, A]` losses of a model, against the distribution model of the data."""


def likelihood(model: Factors, data: TabularMDP) -> jax.Array:
    """−Σ p(s' | s, a) log p̃(s' | s, a)."""
    arrivals = jnp.swapaxes(model.out_of, 1, 2)[jnp.arange(data.num_actions)[:, None], data.successors()]
    chances = (jnp.swapaxes(model.into, 0, 1)[:, :, None] * arrivals).sum(-1)
    return -(data.probabilities * jnp.log(chances + 1e-20)).sum(-1)


@dataclasses.dataclass(frozen=True, eq=False)
class ValueEquivalence:
    """Σ over v of (P_a v − P̃_a v)², for `[M, S]` functions. Under "always take a" for each a, and so every policy."""

    functions: Any

    def __call__(self, model: Factors, data: TabularMDP) -> jax.Array:
        if jnp.shape(self.functions)[1:] != (data.num_states,):
            shape = list(jnp.shape(self.functions))
            raise UsageError(f"functions must have shape [functions, {data.num_states}], not {shape}.")
        true = jax.vmap(expected, (None, 0), -1)(data, self.functions)
        modelled = jnp.swapaxes(model.into @ (model.out_of @ self.functions.T), 0, 1)
        return jnp.square(true - modelled * data.probabilities.sum(-1, keepdims=True)).sum(-1)


def fit_low_rank(
    key: jax.Array,
    data: TabularMDP,
    rank: int,
    loss: Loss = likelihood,
    visits: Any = 1.0,
    updates: int = 800,
    learning_rate: float = 0.1,
) -> TabularMDP:
    """A dense model whose transitions for each action have at most this rank. Rewards and endings stay the data's.

    `data` is the distribution model of the transitions seen, and `visits` their `[S, A]` counts. Up to a constant,
    the weighted loss is the sum over those transitions, and it costs the same however many there were.
    """
    states, actions = data.num_states, data.num_actions
    check_size(states, actions, states)
    if not 1 <= rank <= states:
        raise UsageError(f"the rank must be from 1 to {states}, not {rank}.")
    if jnp.shape(visits) not in ((), (states, actions)):
        raise UsageError(f"visits must have shape [{states}, {actions}], not {list(jnp.shape(visits))}.")

    def factors(logits: jax.Array) -> Factors:
        return Factors(jnp.swapaxes(jax.nn.softmax(logits[0], 1), 1, 2), jax.nn.softmax(logits[1]))

    logits = jax.random.uniform(key, (2, actions, rank, states), minval=-1, maxval=1)
    logits = minimise(lambda x, _: (visits * loss(factors(x), data)).mean(), logits, key, updates, learning_rate)
    transitions = jnp.einsum("ask,akt->sat", *factors(logits), precision="highest")
    return data.replace(next_states=None, probabilities=transitions * data.probabilities.sum(-1, keepdims=True))
