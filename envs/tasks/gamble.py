"""A small game of chance, whose best return is known (after Rezende et al. 2020)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition

LOW_OFFER, HIGH_OFFER, LOW_CARD, HIGH_CARD, OVER = range(5)
PASS, PLAY = range(2)
PAYS = np.array([[0.25, 0], [0.75, 0], [0, -1], [0, 1], [0, 0]], np.float32)  # [situation, action]


class GambleState(NamedTuple):
    situation: jax.Array


@dataclasses.dataclass(frozen=True)
class Gamble:
    """Take an offer of 0.25 or 0.75 (action 0), or draw a card (1) and then fold (0) or bet on it (1).

    A bet wins 1 on a high card and loses 1 on a low one, so drawing is worth 0.5 and the best return is 0.625.
    A good player bets only on high cards. From that, a model without chance learns that every bet wins.
    """

    def observation_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(len(PAYS))

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(2)

    def reset(self, key: jax.Array) -> tuple[GambleState, TimeStep]:
        situation = jax.random.randint(key, (), LOW_OFFER, HIGH_OFFER + 1, jnp.int32)
        return GambleState(situation), restart(situation)

    def step(self, state: GambleState, key: jax.Array, action: jax.Array) -> tuple[GambleState, TimeStep]:
        draws = (state.situation <= HIGH_OFFER) & (action == PLAY)
        situation = jnp.where(draws, jax.random.randint(key, (), LOW_CARD, HIGH_CARD + 1, jnp.int32), OVER)
        return GambleState(situation), transition(situation, jnp.asarray(PAYS)[state.situation, action], ~draws)
