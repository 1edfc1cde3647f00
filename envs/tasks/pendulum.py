"""Swinging up a pendulum with a weak motor, with Gymnasium's Pendulum-v1 constants."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition
from .drawing import DARK, ORANGE, rods

GRAVITY = 10.0
MAX_SPIN = 8.0
MAX_TORQUE = 2.0
SECONDS_PER_STEP = 0.05


class PendulumState(NamedTuple):
    angle: jax.Array  # 0 is upright
    spin: jax.Array
    time: jax.Array

    def observation(self) -> jax.Array:
        return jnp.stack([jnp.cos(self.angle), jnp.sin(self.angle), self.spin])


@dataclasses.dataclass(frozen=True)
class Pendulum:
    """Apply a torque to a rod of unit mass and length. Leaning, speed and effort all cost."""

    time_limit: int = 200

    def observation_spec(self) -> specs.Array:
        return specs.Array((3,), np.float32)

    def action_spec(self) -> specs.BoundedArray:
        return specs.BoundedArray((1,), np.float32, -MAX_TORQUE, MAX_TORQUE)

    def reset(self, key: jax.Array) -> tuple[PendulumState, TimeStep]:
        angle, spin = jax.random.uniform(key, (2,), jnp.float32, -1, 1)
        state = PendulumState(angle * jnp.pi, spin, jnp.int32(0))
        return state, restart(state.observation())

    def step(self, state: PendulumState, key: jax.Array, action: jax.Array) -> tuple[PendulumState, TimeStep]:
        torque = jnp.clip(action[0], -MAX_TORQUE, MAX_TORQUE)
        lean = (state.angle + jnp.pi) % (2 * jnp.pi) - jnp.pi
        cost = lean**2 + 0.1 * state.spin**2 + 0.001 * torque**2
        spin_rate = 1.5 * GRAVITY * jnp.sin(state.angle) + 3 * torque
        spin = jnp.clip(state.spin + SECONDS_PER_STEP * spin_rate, -MAX_SPIN, MAX_SPIN)
        state = PendulumState(state.angle + SECONDS_PER_STEP * spin, spin, state.time + 1)
        return state, transition(state.observation(), -cost, truncated=state.time >= self.time_limit)

    def render(self, observation: np.ndarray) -> np.ndarray:
        return rods(
            (160, 160), (0, 0.8j * complex(observation[0], observation[1]), 0.08, ORANGE), (0, 0.001, 0.03, DARK)
        )
