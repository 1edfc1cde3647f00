"""An environment that samples from a table, and observes the index of its state."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition
from .mdp import TabularMDP


class TabularState(NamedTuple):
    index: jax.Array  # pyright: ignore[reportIncompatibleMethodOverride]
    steps: jax.Array


@dataclasses.dataclass(frozen=True, eq=False)
class TabularEnv:
    """An `Env` and its `mdp`. An unavailable action stays put, for the lowest reward in the table.

    Where a row's missing share is drawn, the episode ends, and the last observation is the state that was left.
    """

    mdp: TabularMDP
    starts: Any  # [N] states, equally likely
    outcome_rewards: Any = None  # [S, A, K], if a reward depends on the successor. `mdp` holds their means.
    time_limit: int = 1000
    action_names: tuple[str, ...] | None = None

    def observation_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(self.mdp.num_states)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(self.mdp.num_actions)

    def reset(self, key: jax.Array) -> tuple[TabularState, TimeStep]:
        starts = jnp.asarray(self.starts, jnp.int32)
        index = starts[0] if len(starts) == 1 else jax.random.choice(key, starts)
        return TabularState(index, jnp.int32(0)), restart(index)

    def step(self, state: TabularState, key: jax.Array, action: jax.Array) -> tuple[TabularState, TimeStep]:
        index, reward, ended = self.sample(key, state.index, action)
        steps = state.steps + 1
        return TabularState(index, steps), transition(index, reward, ended, steps >= self.time_limit)

    def sample(self, key: jax.Array, index: jax.Array, action: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """The next state, the reward and whether the episode has ended, from any state."""
        mdp = self.mdp

        def row(table: Any) -> jax.Array:
            return jnp.asarray(table)[index, action]

        slot, ended = jnp.int32(0), jnp.asarray(mdp.terminal)[index]
        if mdp.probabilities.shape[-1] > 1 or mdp.ending is not None:
            cumulative = row(np.cumsum(mdp.probabilities, -1))
            total = cumulative[-1] + (0 if mdp.ending is None else row(mdp.ending))
            draw = (1 - jax.random.uniform(key)) * total
            slot = (cumulative[:-1] < draw).sum(dtype=jnp.int32)
            ended |= draw > cumulative[-1]
        following = slot if mdp.next_states is None else row(mdp.next_states)[slot]
        reward = row(mdp.rewards) if self.outcome_rewards is None else row(self.outcome_rewards)[slot]
        following, reward = jnp.where(ended, index, following), jnp.where(jnp.asarray(mdp.terminal)[index], 0, reward)
        if not np.all(mdp.available):
            allowed = row(mdp.available)
            following = jnp.where(allowed, following, index)
            reward = jnp.where(allowed, reward, np.min(mdp.rewards))
        return following, reward, ended | jnp.asarray(mdp.terminal)[following]
