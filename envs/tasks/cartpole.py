"""Balancing a pole on a cart (Barto, Sutton and Anderson 1983), with Gymnasium's CartPole-v1 constants."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition
from .drawing import DARK, ORANGE, rods

GRAVITY = 9.8
POLE_MASS = 0.1
TOTAL_MASS = 1.1
HALF_LENGTH = 0.5
FORCE = 10.0
SECONDS_PER_STEP = 0.02
MAX_POSITION = 2.4
MAX_ANGLE = math.radians(12)


class CartPoleState(NamedTuple):
    physics: jax.Array  # position, velocity, angle, angular velocity
    time: jax.Array


@dataclasses.dataclass(frozen=True)
class CartPole:
    """Push left (0) or right (1). Each step pays 1 until the pole falls or the cart leaves the track."""

    time_limit: int = 500

    def observation_spec(self) -> specs.Array:
        return specs.Array((4,), np.float32)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(2)

    def reset(self, key: jax.Array) -> tuple[CartPoleState, TimeStep]:
        physics = jax.random.uniform(key, (4,), jnp.float32, -0.05, 0.05)
        return CartPoleState(physics, jnp.int32(0)), restart(physics)

    def step(self, state: CartPoleState, key: jax.Array, action: jax.Array) -> tuple[CartPoleState, TimeStep]:
        _, velocity, angle, spin = state.physics
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = (jnp.where(action == 1, FORCE, -FORCE) + POLE_MASS * HALF_LENGTH * spin**2 * sin) / TOTAL_MASS
        spin_rate = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS))
        acceleration = push - POLE_MASS * HALF_LENGTH * spin_rate * cos / TOTAL_MASS
        physics = state.physics + SECONDS_PER_STEP * jnp.stack([velocity, acceleration, spin, spin_rate])
        failed = (jnp.abs(physics[0]) > MAX_POSITION) | (jnp.abs(physics[2]) > MAX_ANGLE)
        time = state.time + 1
        return CartPoleState(physics, time), transition(physics, 1.0, failed, time >= self.time_limit)

    def render(self, observation: np.ndarray) -> np.ndarray:
        cart = float(observation[0]) - 0.5j
        pole = cart, cart + 2j * HALF_LENGTH * np.exp(-1j * float(observation[2])), 0.04, ORANGE
        return rods(
            (120, 320),
            (-MAX_POSITION - 0.6j, MAX_POSITION - 0.6j, 0.01, DARK),
            (cart - 0.15, cart + 0.15, 0.1, DARK),
            pole,
        )
