"""Where the games that the supervised stage imitates come from."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ....envs.errors import UsageError
from ....envs.protocols import LAST, LEGAL_ACTIONS, Env
from ....planning.search.rollouts import rollout_mcts
from .game_files import NO_MOVE, read_games

GAMES_PER_CHECK = 4096


class Teacher(Protocol):
    def __call__(self, key: jax.Array, state: Any, timestep: TimeStep, game: jax.Array, move: jax.Array) -> jax.Array:
        """`[B]` actions, or `NO_MOVE`. `game` is a random number for each game, and `move` counts from 0."""
        ...


@dataclasses.dataclass(frozen=True)
class Searching:
    env: Env
    rollouts: int

    def __call__(self, key: jax.Array, state: Any, timestep: TimeStep, game: jax.Array, move: jax.Array) -> jax.Array:
        return rollout_mcts(self.env, key, state, timestep, self.rollouts)


@dataclasses.dataclass(frozen=True)
class Recorded:
    """Plays the games of a file again. It is read on first use, so that a trained policy loads without it."""

    env: Env
    path: str

    def __call__(self, key: jax.Array, state: Any, timestep: TimeStep, game: jax.Array, move: jax.Array) -> jax.Array:
        return jnp.asarray(self.moves).at[game % len(self.moves), move].get(mode="fill", fill_value=NO_MOVE)

    @functools.cached_property
    def moves(self) -> np.ndarray:
        lines, moves = read_games(Path(self.path).expanduser(), self.env.action_spec().num_values)  # pyright: ignore
        with jax.ensure_compile_time_eval():
            check = jax.jit(jax.vmap(functools.partial(_legal_along, self.env)))
            for start in range(0, len(moves), GAMES_PER_CHECK):
                for game, move in np.argwhere(~np.asarray(check(moves[start : start + GAMES_PER_CHECK])))[:1]:
                    where = f"{self.path}, line {lines[start + game]}: move {move + 1}"
                    raise UsageError(f"{where}, {moves[start + game, move]}, is not legal there.")
        return moves


def _legal_along(env: Env, moves: jax.Array) -> jax.Array:
    def play(carry: Any, action: jax.Array) -> tuple[Any, jax.Array]:
        state, timestep = carry
        legal = timestep.observation[LEGAL_ACTIONS][action] & (timestep.step_type != LAST)
        return env.step(state, key, jnp.maximum(action, 0)), legal | (action == NO_MOVE)

    key = jax.random.key(0)
    return jax.lax.scan(play, env.reset(key), moves)[1]
