"""A warehouse of eight commodities with seasonal demand (Mann and Mannor 2014).

The numbers are those of Mann's specification, `cim.rddl2` in github.com/ssanner/rddlsim at 97684e1. As there, demand
peaks in round −phase, and the spread is a variance.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition

CAPACITY = 500
ROUNDS = 24
UNIT_COSTS = np.array([1, 3, 1, 2, 0.5, 1, 1, 1], np.float32)
PHASES = np.array([0, 4, 12, 18, 15, 22, 0, 9])
VARIANCES = np.array([2, 1, 2, 3, 2, 2, 1, 2], np.float32)
HIGHEST_DEMANDS = np.array([16, 10, 20, 4, 10, 9, 20, 16])
ORDER_COST, SHORTAGE_COST, MISSING_UNIT_COST = 8, 2, 10
COMMODITIES = len(UNIT_COSTS)

MEAN_DEMANDS = HIGHEST_DEMANDS * (1 + np.cos(2 * np.pi * (np.arange(ROUNDS)[:, None] + PHASES) / ROUNDS)) / 2
"""`[rounds, commodities]`: the mean of the demand that is drawn in a round, and served in the next."""


class InventoryState(NamedTuple):
    stock: jax.Array  # [8] whole numbers, as floats
    demand: jax.Array  # [8], still to be served
    time: jax.Array  # rounds since the start


@dataclasses.dataclass(frozen=True)
class Inventory:
    """A round serves the demand from stock, stores the order, and draws the next demand. The reward is minus the cost.

    An order is rounded, and cut off at 500 units in all. What does not fit in the warehouse is still paid for.
    With `noise=0`, demand is always its rounded mean.
    """

    noise: float = 1.0
    time_limit: int = 100

    def observation_spec(self) -> specs.Array:
        return specs.Array((2 * COMMODITIES + 2,), np.float32)

    def action_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((COMMODITIES,), np.float32, 0, CAPACITY)

    def reset(self, key: jax.Array) -> tuple[InventoryState, TimeStep]:
        empty = jnp.zeros(COMMODITIES, jnp.float32)
        state = InventoryState(empty, empty, jnp.int32(0))
        return state, restart(_observe(state))

    def step(self, state: InventoryState, key: jax.Array, action: jax.Array) -> tuple[InventoryState, TimeStep]:
        missing, left = jnp.maximum(state.demand - state.stock, 0).sum(), jnp.maximum(state.stock - state.demand, 0)
        order = _first_units(jnp.round(jnp.maximum(action, 0)), CAPACITY)
        cost = ORDER_COST * (order.sum() > 0) + (order * UNIT_COSTS).sum()
        cost += SHORTAGE_COST * (missing > 0) + MISSING_UNIT_COST * missing
        stock = left + _first_units(order, CAPACITY - left.sum())
        state = InventoryState(stock, self.draw_demand(key, state.time), state.time + 1)
        return state, transition(_observe(state), -cost, truncated=state.time >= self.time_limit)

    def draw_demand(self, key: jax.Array, time: jax.Array) -> jax.Array:
        demand = jnp.asarray(MEAN_DEMANDS, jnp.float32)[time % ROUNDS]
        if self.noise:
            demand += self.noise * np.sqrt(VARIANCES) * jax.random.normal(key, (COMMODITIES,), jnp.float32)
        return jnp.maximum(jnp.round(demand), 0)


def _first_units(quantities: jax.Array, room: Any) -> jax.Array:
    """As much as there is room for, in the order of the commodities."""
    earlier = jnp.matmul(quantities, np.triu(np.ones((COMMODITIES, COMMODITIES), np.float32), 1), precision="highest")
    return jnp.clip(room - earlier, 0, quantities)


def _observe(state: InventoryState) -> jax.Array:
    angle = 2 * np.pi * state.time / ROUNDS
    season = jnp.stack([jnp.cos(angle), jnp.sin(angle)])
    return jnp.concatenate([state.stock / 50, state.demand / 10, season], dtype=jnp.float32)
