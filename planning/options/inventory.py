"""PFVI, OFVI, LOFVI and LAVI on the inventory task. The paper's settings are not known to us: these are our own."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.tasks.inventory import CAPACITY, COMMODITIES, MEAN_DEMANDS, ROUNDS, Inventory, InventoryState
from ..model import Simulator
from .fitted import FittedPlanner, LinearValues
from .landmarks import Landmarks, LocalPlanner, landmark_options
from .simulated import OptionSet, primitive_options, run_option

DISCOUNT = 0.95
PESSIMISTIC_VALUE = -2000.0  # about the optimal value of an empty warehouse with a round of demand to serve
LOT = 25
ORDERS = LOT * (np.arange(2**COMMODITIES)[:, None] >> np.arange(COMMODITIES) & 1).astype(np.float32)
"""The primitive actions: a lot of each commodity in any subset."""
MARGINS = np.array([0, 2, 4, 8], np.float32)
LONGEST_WAIT = 8
FITTED_STATES, LANDMARKS, NEIGHBOURS, PLAN_ROUNDS, RADIUS = 480, 240, 50, 4, 25.0
ROUND_DISTANCE = 1000.0  # more than any difference in stock

_COMING_DEMANDS = np.cumsum([np.roll(MEAN_DEMANDS, -ahead, 0) for ahead in range(8)], 0, np.float32).swapaxes(0, 1)
"""`[rounds, 8, commodities]`: the mean demand of the next 1 to 8 rounds."""
SIMULATOR = Simulator(Inventory(), DISCOUNT)


def random_states(key: jax.Array, count: int) -> InventoryState:
    """Equally many of each round. Each stock is uniform up to a level of the state's, itself from 10 to 100."""
    level_key, stock_key, demand_key = jax.random.split(key, 3)
    time = jnp.arange(count, dtype=jnp.int32) % ROUNDS
    level = jax.random.uniform(level_key, (count, 1), jnp.float32, 10, 100)
    stock = level * jax.random.uniform(stock_key, (count, COMMODITIES), jnp.float32)
    demand = jax.vmap(Inventory().draw_demand)(jax.random.split(demand_key, count), time - 1)
    return InventoryState(_within_capacity(stock), demand, time)


def random_landmarks(key: jax.Array) -> Landmarks:
    """Random states with their demand added to their stock, since a shortage is no place to aim for."""
    states = random_states(key, LANDMARKS)
    return Landmarks(states._replace(stock=_within_capacity(states.stock + states.demand)), distance)


def _within_capacity(stock: jax.Array) -> jax.Array:
    return jnp.floor(stock * jnp.minimum(1, CAPACITY / stock.sum(-1, keepdims=True)))


def _spare(state: InventoryState) -> jax.Array:
    return jnp.maximum(state.stock - state.demand, 0)


def _coming(state: InventoryState) -> jax.Array:
    return jnp.asarray(_COMING_DEMANDS)[state.time % ROUNDS]


def features(state: InventoryState) -> jax.Array:
    """The season, the shortage, and each spare stock, whole and as far as 1, 2, 4 and 8 rounds would use it."""
    angles = 2 * np.pi / ROUNDS * state.time * jnp.arange(1, 3)
    missing, spare = jnp.maximum(state.demand - state.stock, 0).sum(), _spare(state)
    useful = jnp.minimum(spare, _coming(state)[np.array([0, 1, 3, 7])]).ravel()
    general = jnp.stack([1.0, missing > 0, missing / LOT])
    return jnp.concatenate([general, jnp.cos(angles), jnp.sin(angles), spare / LOT, useful / LOT])


def distance(state: InventoryState, landmark: InventoryState) -> jax.Array:
    """The rounds until the landmark's, and then the Euclidean distance between the spare stocks."""
    return ROUND_DISTANCE * ((landmark.time - state.time) % ROUNDS) + jnp.linalg.norm(_spare(state) - _spare(landmark))


def waiting_options() -> OptionSet:
    """Made by hand: order nothing until some spare stock is under the next mean demand plus a margin."""

    def low(margin: jax.Array, state: InventoryState, _: Any = None) -> jax.Array:
        return (_spare(state) < _coming(state)[0] + margin).any(-1)

    def propose(state: InventoryState) -> tuple[jax.Array, jax.Array]:
        return jnp.asarray(MARGINS), ~low(jnp.asarray(MARGINS)[:, None], state)

    return OptionSet(propose, lambda *_: jnp.zeros(COMMODITIES, jnp.float32), low, LONGEST_WAIT)


def options_to(landmarks: Landmarks, neighbours: int = NEIGHBOURS) -> OptionSet:
    """The plan is to order at once what mean demand will use on the way, and what the landmark holds."""

    def order_ahead(state: InventoryState, landmark: InventoryState) -> jax.Array:
        rounds = jnp.clip((landmark.time - state.time) % ROUNDS, 1, PLAN_ROUNDS)
        order = jnp.maximum(_spare(landmark) + _coming(state)[rounds - 1] - _spare(state), 0)
        return jnp.zeros((1, PLAN_ROUNDS, COMMODITIES), jnp.float32).at[0, 0].set(order)

    planner = LocalPlanner(Simulator(Inventory(noise=0)), order_ahead, PLAN_ROUNDS)
    return landmark_options(landmarks, planner, neighbours, RADIUS)


Recipe = Callable[[jax.Array], tuple[FittedPlanner, InventoryState]]
"""From a key, a planner and the states to fit it at."""


def pfvi(key: jax.Array) -> tuple[FittedPlanner, InventoryState]:
    """Fitted value iteration with primitive actions."""
    planner = FittedPlanner(SIMULATOR, [primitive_options(ORDERS)], LinearValues(features))
    return planner, random_states(jax.random.fold_in(key, 1), FITTED_STATES)


def ofvi(key: jax.Array) -> tuple[FittedPlanner, InventoryState]:
    """With the hand-made options as well."""
    planner, states = pfvi(key)
    return dataclasses.replace(planner, options=[*planner.options, waiting_options()]), states


def lofvi(key: jax.Array) -> tuple[FittedPlanner, InventoryState]:
    """With landmark options as well."""
    planner, states = pfvi(key)
    return dataclasses.replace(planner, options=[*planner.options, options_to(random_landmarks(key))]), states


def lavi(key: jax.Array) -> tuple[FittedPlanner, InventoryState]:
    """Landmark options alone, with values at the landmarks alone."""
    landmarks = random_landmarks(key)
    return FittedPlanner(SIMULATOR, [options_to(landmarks)], landmarks), landmarks.states


METHODS: dict[str, Recipe] = {"PFVI": pfvi, "OFVI": ofvi, "LOFVI": lofvi, "LAVI": lavi}


def greedy_return(key: jax.Array, steps: int) -> jax.Array:
    """Of the policy that takes the primitive action with the best reward, which is never to order."""
    planner = FittedPlanner(SIMULATOR, [primitive_options(ORDERS)], LinearValues(lambda _: jnp.zeros(1)))
    return planner.play(jnp.zeros(1), key, Inventory().reset(key)[0], steps, samples=1)


def random_return(key: jax.Array, steps: int) -> jax.Array:
    """Of the policy that takes any primitive action."""
    order_key, key = jax.random.split(key)
    orders = jnp.asarray(ORDERS)[jax.random.randint(order_key, (steps,), 0, len(ORDERS))]
    script = OptionSet(
        lambda _: (orders[None], jnp.ones(1, bool)), lambda plan, _, step: plan[step], lambda *_: False, steps
    )
    return run_option(SIMULATOR, None, script, key, Inventory().reset(key)[0], orders).reward
