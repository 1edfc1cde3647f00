"""Driving a weak car out of a valley, with the constants of Sutton and Barto (2018), example 10.1."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition

LEFT, GOAL, MAX_SPEED = -1.2, 0.5, 0.07


class MountainCarState(NamedTuple):
    physics: jax.Array  # position, velocity
    time: jax.Array


@dataclasses.dataclass(frozen=True)
class MountainCar:
    """Reverse (0), coast (1) or drive (2). Each step costs 1 until the car is at the top on the right."""

    time_limit: int = 1000

    def observation_spec(self) -> specs.Array:
        return specs.BoundedArray((2,), np.float32, (LEFT, -MAX_SPEED), (GOAL, MAX_SPEED))

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(3)

    def reset(self, key: jax.Array) -> tuple[MountainCarState, TimeStep]:
        physics = jax.random.uniform(key, (), jnp.float32, -0.6, -0.4) * jnp.array([1, 0])
        return MountainCarState(physics, jnp.int32(0)), restart(physics)

    def step(self, state: MountainCarState, key: jax.Array, action: jax.Array) -> tuple[MountainCarState, TimeStep]:
        position, velocity = state.physics
        velocity = jnp.clip(velocity + 0.001 * (action - 1) - 0.0025 * jnp.cos(3 * position), -MAX_SPEED, MAX_SPEED)
        position = jnp.clip(position + velocity, LEFT, GOAL)
        physics, time = jnp.stack([position, jnp.where(position > LEFT, velocity, 0)]), state.time + 1
        return MountainCarState(physics, time), transition(physics, -1.0, position >= GOAL, time >= self.time_limit)
