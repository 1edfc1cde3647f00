"""pgx's board games, 2048 and MinAtar as an `Env`."""

import importlib
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError, unknown
from ..protocols import LEGAL_ACTIONS, TO_PLAY, ObservationSpec, Symmetries
from ..timesteps import restart, transition

REPEATED_TURNS = ("backgammon", "leduc_holdem")
# The ways to turn a board that change no rule, as (transpose, axes to flip).
_SQUARE = [(transpose, axes) for transpose in (False, True) for axes in ((), (0,), (1,), (0, 1))]
SYMMETRIES = {
    **dict.fromkeys(("tic_tac_toe", "othello", "go_9x9", "go_19x19"), _SQUARE),
    "connect_four": [(False, ()), (False, (1,))],
    "hex": [(False, ()), (False, (0, 1))],
}


def games() -> tuple[str, ...]:
    # Importing pgx starts JAX's backend, which must not happen before hosts are joined.
    return importlib.import_module("pgx").available_envs()


class PgxState(NamedTuple):
    game: Any
    starter: jax.Array  # pgx draws the id of the player who starts


class Pgx:
    """The observation holds `board`, as the player to move sees it, `legal_actions` and any `to_play`."""

    def __init__(self, name: str) -> None:
        if name not in games():
            raise unknown("environment", f"pgx/{name}", (f"pgx/{game}" for game in games()))
        self._game = importlib.import_module("pgx").make(name)
        if self._game.num_players > 2:
            raise UsageError(f"pgx/{name} has {self._game.num_players} players; at most 2 are supported.")
        self.name, self.turns_alternate = name, name not in REPEATED_TURNS
        self._shapes = jax.eval_shape(self.reset, jax.random.key(0))[1].observation

    def observation_spec(self) -> ObservationSpec:
        return {key: specs.Array(item.shape, item.dtype) for key, item in self._shapes.items()}

    def action_spec(self) -> specs.DiscreteArray:
        return specs.DiscreteArray(self._shapes[LEGAL_ACTIONS].shape[0])

    @property
    def symmetries(self) -> Symmetries | None:
        if self.name not in SYMMETRIES:
            return None
        (height, width, _), count = self._shapes["board"].shape, self.action_spec().num_values
        grid = np.arange(height * width).reshape(height, width)
        cells = np.array([np.flip(grid.T if swap else grid, axes).ravel() for swap, axes in SYMMETRIES[self.name]])
        # An action is a column, or else a cell. Any after those, such as a pass, stay as they are.
        placed = cells[:, :width] if count == width else cells
        others = np.tile(np.arange(placed.shape[1], count), (len(cells), 1))
        return Symmetries(cells, np.concatenate([placed, others], axis=1))

    def reset(self, key: jax.Array) -> tuple[PgxState, TimeStep]:
        game = self._game.init(key)
        state = PgxState(game, game.current_player)
        return state, restart(self._observe(state))

    def step(self, state: PgxState, key: jax.Array, action: jax.Array) -> tuple[PgxState, TimeStep]:
        mover = state.game.current_player
        game = self._game.step(state.game, action, key)
        state = state._replace(game=game)
        return state, transition(self._observe(state), game.rewards[mover], game.terminated, game.truncated)

    def _observe(self, state: PgxState) -> dict[str, jax.Array]:
        observation = {"board": state.game.observation, LEGAL_ACTIONS: state.game.legal_action_mask}
        if self._game.num_players == 2:
            observation[TO_PLAY] = jnp.asarray(state.game.current_player != state.starter, np.int8)
        return observation
