"""Models learned as tables: a sample model, and a distribution model from counts."""

import abc
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.tabular.checks import check_size
from ...envs.tabular.mdp import TabularMDP, is_traced
from ..classical.policies import draw
from ..classical.transitions import Transition


class Outcomes(NamedTuple):
    """K things that may follow an action. A model's table has them for every pair, as `[S, A, K]`."""

    next_states: jax.Array
    rewards: jax.Array
    discounts: jax.Array
    weights: jax.Array  # counts in a table, and chances once read from it


class Table(NamedTuple):
    """What a model has learned. An action that was never tried stays put, for no reward."""

    outcomes: Outcomes
    visits: jax.Array  # [S, A]

    def distribution(self, *pair: Any) -> Outcomes:
        """The outcomes of `state, action` with their chances, or with no arguments those of all pairs."""
        outcomes = jax.tree.map(lambda table: table[pair], self.outcomes)
        total = outcomes.weights.sum(-1, keepdims=True)
        return outcomes._replace(weights=jnp.where(total > 0, outcomes.weights / total, 1 / outcomes.weights.shape[-1]))


@dataclasses.dataclass(frozen=True)
class TableModel(abc.ABC):
    """Keeps `width` outcomes of each pair. It is a `planning.Model` whose parameters are a `Table`."""

    num_states: int
    num_actions: int
    width: int = 1
    discount: float = 1.0  # gamma, for `step` alone

    def __post_init__(self) -> None:
        check_size(self.num_states, self.num_actions, self.width)

    @property
    def is_random(self) -> bool:
        """Whether `imagine` needs random numbers."""
        return False

    @abc.abstractmethod
    def place(self, table: Table, step: Transition) -> tuple[jax.Array, Any]:
        """The slot for a transition that `visits` already counts, and how many its reward is then the mean of."""

    def imagine(self, table: Table, luck: jax.Array, states: jax.Array, actions: jax.Array) -> Outcomes:
        """What Dyna backs up for `[N]` pairs, given `[N]` uniform random numbers."""
        return table.distribution(states, actions)

    def errors(self, table: Table, step: Transition) -> jax.Array:
        """`[2]`: the chance given to states other than the one that followed, and the expected reward's error."""
        next_states, rewards, _, chances = table.distribution(step.observation, step.action)
        return jnp.abs(jnp.stack([next_states != step.next_observation, rewards - step.reward]) @ chances)

    def metrics(self, table: Table, step: Transition) -> dict[str, jax.Array]:
        return {}

    def init(self) -> Table:
        shape = self.num_states, self.num_actions, self.width
        stay = jnp.broadcast_to(jnp.arange(self.num_states, dtype=jnp.int32)[:, None, None], shape)
        outcomes = Outcomes(stay, jnp.zeros(shape), jnp.ones(shape), jnp.zeros(shape, jnp.int32))
        return Table(outcomes, jnp.zeros(shape[:2], jnp.int32))

    def learn(self, table: Table, step: Transition) -> Table:
        pair = jnp.where(step.weight > 0, step.observation, self.num_states), step.action
        table = table._replace(visits=table.visits.at[pair].add(1, mode="drop"))
        slot, count = self.place(table, step)
        old, at = table.outcomes, (*pair, slot)

        def write(array: jax.Array, entry: Any) -> jax.Array:
            return array.at[at].set(jnp.asarray(entry, array.dtype), mode="drop")

        counts = write(old.weights, count)
        share = 1 / counts[at]  # of the new counts: to read the old ones here, XLA would copy them all
        rewards = write(old.rewards, (1 - share) * old.rewards[at] + share * step.reward)
        next_states, discounts = write(old.next_states, step.next_observation), write(old.discounts, step.discount)
        return table._replace(outcomes=Outcomes(next_states, rewards, discounts, counts))

    def fit(self, steps: Transition) -> Table:
        """The table after `[N]` transitions."""
        return jax.lax.scan(lambda table, step: (self.learn(table, step), None), self.init(), steps)[0]

    def mdp(self, table: Table) -> TabularMDP:
        """For the exact solvers. An untried action is unavailable, and a state that was never left is terminal."""
        next_states, rewards, discounts, chances = table.distribution()
        tried = table.visits > 0
        return TabularMDP.from_sparse(
            next_states,
            chances * discounts,
            (chances * rewards).sum(-1),
            terminal=~tried.any(-1),
            available=tried,
            ending=(chances * (1 - discounts)).sum(-1),
        )

    def step(self, params: Table, key: jax.Array, latent: Any, action: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
        outcomes = params.distribution(latent, action)
        drawn = jnp.arange(len(action)), draw(key, outcomes.weights)
        return outcomes.next_states[drawn], outcomes.rewards[drawn], self.discount * outcomes.discounts[drawn]


class SampleModel(TableModel):
    """Replays one of a pair's latest outcomes. With a width of 1 it is the textbook's, for a deterministic world."""

    @property
    def is_random(self) -> bool:
        return self.width > 1

    def place(self, table: Table, step: Transition) -> tuple[jax.Array, Any]:
        return (table.visits[step.observation, step.action] - 1) % self.width, 1

    def imagine(self, table: Table, luck: jax.Array, states: jax.Array, actions: jax.Array) -> Outcomes:
        slots = below(luck, table.visits[states, actions].clip(0, self.width)) if self.is_random else 0
        drawn = jax.tree.map(lambda array: array[states, actions, slots][:, None], table.outcomes)
        return drawn._replace(weights=jnp.ones_like(drawn.rewards))


class CountModel(TableModel):
    """The maximum-likelihood distribution over up to `width` distinct outcomes, each with its mean reward."""

    def place(self, table: Table, step: Transition) -> tuple[jax.Array, Any]:
        known = jax.tree.map(lambda array: array[step.observation, step.action], table.outcomes)
        fits = (known.next_states == step.next_observation) & (known.discounts == step.discount) | (known.weights == 0)
        slot = jnp.where(fits.any(), fits.argmax(), self.width)
        # A second slot, out of range, keeps XLA from treating the write as a slice, for which it would copy the table.
        return jnp.array([slot, self.width]), known.weights[slot] + 1

    def metrics(self, table: Table, step: Transition) -> dict[str, jax.Array]:
        """The share of this pair's transitions that found no free slot."""
        visits, counts = (array[step.observation, step.action] for array in (table.visits, table.outcomes.weights))
        return {"model/dropped": step.weight * (visits - counts.sum()) / visits.clip(1)}

    def mdp(self, table: Table) -> TabularMDP:
        if not is_traced(table) and (lost := table.visits > table.outcomes.weights.sum(-1)).any():
            state, action = jnp.argwhere(lost)[0]
            raise UsageError(f"state {state}, action {action} has more than {self.width} outcomes. Widen the model.")
        return super().mdp(table)


def below(luck: jax.Array, limits: Any) -> jax.Array:
    """A whole number under each limit, from uniform numbers in [0, 1)."""
    return (luck * limits).astype(jnp.int32)
