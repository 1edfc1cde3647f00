"""How Dyna-Q spends its updates after a real step (Sutton and Barto 2018, chapter 8)."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from ..classical.transitions import Transition
from .models import Outcomes, Table, TableModel, below


@dataclasses.dataclass(frozen=True)
class QRule:
    """Q(s, a) ← Q(s, a) + α [r + γ max Q(s', ·) − Q(s, a)], with the target averaged over outcomes."""

    discount: float
    step_size: float

    def target(self, q: jax.Array, outcomes: Outcomes) -> jax.Array:
        following = self.discount * outcomes.discounts * q[outcomes.next_states].max(-1)
        return (outcomes.weights * (outcomes.rewards + following)).sum(-1)

    def update(self, q: jax.Array, state: Any, action: Any, outcomes: Outcomes, weight: Any) -> jax.Array:
        return q.at[state, action].add(weight * self.step_size * (self.target(q, outcomes) - q[state, action]))

    def learn(self, q: jax.Array, step: Transition) -> jax.Array:
        return self.update(q, step.observation, step.action, outcome_of(step), step.weight)


def outcome_of(step: Transition) -> Outcomes:
    return Outcomes(step.next_observation[None], step.reward[None], step.discount[None], jnp.ones(1))


class Sweeping(Protocol):
    def init(self, states: int, actions: int) -> Any:
        """Its agenda: whatever it needs to pick pairs."""
        ...

    def __call__(
        self, rule: QRule, model: TableModel, table: Table, q: jax.Array, agenda: Any, key: jax.Array, step: Transition
    ) -> tuple[jax.Array, Any]:
        """The values and the agenda after a real step, which `table` already holds."""
        ...


class Visited(NamedTuple):
    """Lists in the order of first visit, so that a draw costs the same however large the table is."""

    states: jax.Array  # [S]
    num_states: jax.Array
    actions: jax.Array  # [S, A]
    num_actions: jax.Array  # [S]
    tried_at: jax.Array  # [S, A]
    time: jax.Array


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Dyna-Q: the real step's update, then `steps` more, each of a visited state and an action once taken there."""

    steps: int

    def init(self, states: int, actions: int) -> Visited:
        shapes = (states,), (), (states, actions), (states,), (states, actions), ()
        return Visited(*(jnp.zeros(shape, jnp.int32) for shape in shapes))

    def pick_actions(self, seen: Visited, luck: jax.Array, states: jax.Array) -> jax.Array:
        return seen.actions[states, below(luck, seen.num_actions[states])]

    def bonus(self, seen: Visited, states: jax.Array, actions: jax.Array) -> Any:
        return 0.0

    def __call__(
        self, rule: QRule, model: TableModel, table: Table, q: jax.Array, agenda: Any, key: jax.Array, step: Transition
    ) -> tuple[jax.Array, Visited]:
        seen, luck = _note(agenda, table, step), jax.random.uniform(key, (2 + model.is_random, self.steps))
        # No draw depends on the values, so all are made at once. Only the updates must go one by one.
        states = seen.states[below(luck[0], seen.num_states)]
        actions = self.pick_actions(seen, luck[1], states)
        outcomes = model.imagine(table, luck[-1], states, actions)
        outcomes = outcomes._replace(rewards=outcomes.rewards + self.bonus(seen, states, actions))

        def plan(q: jax.Array, imagined: tuple[jax.Array, jax.Array, Outcomes]) -> tuple[jax.Array, None]:
            return rule.update(q, *imagined, step.weight), None

        return jax.lax.scan(plan, rule.learn(q, step), (states, actions, outcomes))[0], seen


@dataclasses.dataclass(frozen=True)
class Curious(Uniform):
    """Dyna-Q+: plans with untried actions too, and adds κ√τ to the reward of one that was last tried τ steps ago."""

    kappa: float

    def pick_actions(self, seen: Visited, luck: jax.Array, states: jax.Array) -> jax.Array:
        return below(luck, seen.actions.shape[1])

    def bonus(self, seen: Visited, states: jax.Array, actions: jax.Array) -> Any:
        return self.kappa * jnp.sqrt(seen.time - seen.tried_at[states, actions])[:, None]


def _note(seen: Visited, table: Table, step: Transition) -> Visited:
    state, action, real, nowhere = step.observation, step.action, step.weight > 0, len(seen.states)
    new_pair = real & (table.visits[state, action] == 1)
    num_actions = seen.num_actions.at[state].add(new_pair)
    new_state, time = new_pair & (num_actions[state] == 1), seen.time + real
    return Visited(
        seen.states.at[jnp.where(new_state, seen.num_states, nowhere)].set(state, mode="drop"),
        seen.num_states + new_state,
        seen.actions.at[jnp.where(new_pair, state, nowhere), num_actions[state] - 1].set(action, mode="drop"),
        num_actions,
        seen.tried_at.at[jnp.where(real, state, nowhere), action].set(time, mode="drop"),
        time,
    )


@dataclasses.dataclass(frozen=True)
class Prioritized:
    """Prioritized sweeping: the real step joins a queue. Up to `steps` times, the pair with the largest error is
    updated, and the pairs that lead to its state join the queue. Each update reads the whole table.
    """

    steps: int
    threshold: float

    def init(self, states: int, actions: int) -> jax.Array:
        return jnp.zeros((states, actions))

    def __call__(
        self, rule: QRule, model: TableModel, table: Table, q: jax.Array, agenda: Any, key: jax.Array, step: Transition
    ) -> tuple[jax.Array, jax.Array]:
        outcomes, real = table.distribution(), step.weight > 0

        def sweep(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            done, q, queue = carry
            state, action = jnp.unravel_index(queue.argmax(), queue.shape)
            q = rule.update(q, state, action, table.distribution(state, action), 1.0)
            leads_here = ((outcomes.next_states == state) & (table.outcomes.weights > 0)).any(-1)
            errors = jnp.where(leads_here, jnp.abs(rule.target(q, outcomes) - q), 0)
            return done + 1, q, jnp.maximum(queue.at[state, action].set(0), errors)

        def unfinished(carry: tuple[Any, ...]) -> jax.Array:
            return real & (carry[0] < self.steps) & (carry[2].max() > self.threshold)

        pair = step.observation, step.action
        queue = agenda.at[pair].max(real * jnp.abs(rule.target(q, table.distribution(*pair)) - q[pair]))
        return jax.lax.while_loop(unfinished, sweep, (0, q, queue))[1:]
