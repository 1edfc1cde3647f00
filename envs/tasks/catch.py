"""Catching a falling ball with a paddle, by the rules of bsuite's Catch (Osband et al. 2020)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..timesteps import restart, transition


class CatchState(NamedTuple):
    ball_row: jax.Array
    ball_column: jax.Array
    paddle_column: jax.Array


@dataclasses.dataclass(frozen=True)
class Catch:
    """Move left (0), stay (1) or move right (2). The landing pays 1 for a catch and −1 for a miss."""

    rows: int = 10
    columns: int = 5
    image_size: int | None = None  # stretches the grid to a square image of bytes

    def observation_spec(self) -> specs.Array:
        if self.image_size:
            return specs.Array((self.image_size, self.image_size, 1), np.uint8)
        return specs.BoundedArray((self.rows, self.columns), np.float32, 0, 1)

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(3)

    def reset(self, key: jax.Array) -> tuple[CatchState, TimeStep]:
        column = jax.random.randint(key, (), 0, self.columns, jnp.int32)
        state = CatchState(jnp.int32(0), column, jnp.int32(self.columns // 2))
        return state, restart(self._draw(state))

    def step(self, state: CatchState, key: jax.Array, action: jax.Array) -> tuple[CatchState, TimeStep]:
        paddle = jnp.clip(state.paddle_column + action - 1, 0, self.columns - 1)
        state = CatchState(state.ball_row + 1, state.ball_column, paddle)
        landed = state.ball_row == self.rows - 1
        reward = jnp.where(landed, jnp.where(paddle == state.ball_column, 1, -1), 0)
        return state, transition(self._draw(state), reward, landed)

    def _draw(self, state: CatchState) -> jax.Array:
        height, width = self.observation_spec().shape[:2]
        row, column = np.arange(height)[:, None] * self.rows // height, np.arange(width) * self.columns // width
        ball = (row == state.ball_row) & (column == state.ball_column)
        paddle = (row == self.rows - 1) & (column == state.paddle_column)
        lit = jnp.asarray(ball | paddle)
        return 255 * lit[..., None].astype(jnp.uint8) if self.image_size else lit.astype(jnp.float32)
