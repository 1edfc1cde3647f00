"""pgx's boards and moves as text, read off the observations."""

import string
from typing import Any

import jax
import numpy as np

from ..errors import UsageError
from ..protocols import LEGAL_ACTIONS, TO_PLAY

EMPTY = "."
STONES = ("tic_tac_toe", "connect_four", "othello", "hex", "go_9x9", "go_19x19")
CHESS = ("chess", "gardner_chess")
PIECES = "PNBRQK"
SIDES = {
    "hex": ("X, and join the top to the bottom", "O, and join the left to the right"),
    **dict.fromkeys(CHESS, ("White, in capitals", "Black, in small letters")),
}


class BoardText:
    """Columns are letters and rows count up from the bottom. The player who starts is X, or White in capitals."""

    def __init__(self, env: Any) -> None:
        self._name = getattr(env, "name", None)
        if self._name not in STONES + CHESS:
            raise UsageError(f"only these games can be drawn: {', '.join(f'pgx/{name}' for name in STONES + CHESS)}.")
        self.sides = SIDES.get(self._name, ("X", "O"))

        def after(state: Any, action: jax.Array) -> dict[str, jax.Array]:
            observation = env.step(state, jax.random.key(0), action)[1].observation
            return {key: observation[key] for key in ("board", TO_PLAY)}  # the legal replies would cost far more

        self._after = jax.jit(jax.vmap(after, (None, 0)))

    def cells(self, observation: Any) -> np.ndarray:
        """`[height, width]` characters. An observation shows the board as the player to move sees it."""
        second, board = int(observation[TO_PLAY]), np.asarray(observation["board"])
        sides = [PIECES, PIECES.lower()] if self._name in CHESS else ["X", "O"]
        symbols = np.array([EMPTY, *sides[second], *sides[1 - second]])
        planes = board[..., : len(symbols) - 1] > 0
        cells = symbols[np.where(planes.any(-1), 1 + planes.argmax(-1), 0)]
        return cells[::-1] if second and self._name in CHESS else cells

    def draw(self, observation: Any) -> str:
        cells = self.cells(observation)
        indent = " " * (self._name == "hex")
        rows = [f"{indent * row}{len(cells) - row:2} {' '.join(line)}" for row, line in enumerate(cells)]
        return "\n".join(["", *rows, f"{indent * len(cells)}   {' '.join(string.ascii_lowercase[: cells.shape[1]])}"])

    def moves(self, state: Any, observation: Any) -> dict[str, int]:
        """The legal actions by name: a column, a cell, `pass`, or in chess two cells and any promotion."""
        before, legal = self.cells(observation), np.flatnonzero(observation[LEGAL_ACTIONS]).tolist()
        if self._name in CHESS:
            padded = np.resize(legal, 256).astype(np.int32)  # more than any position has, so that it compiles once
            after = jax.device_get(self._after(state, padded))
            boards = (self.cells(jax.tree.map(lambda x, i=i: x[i], after)) for i in range(len(legal)))
            return {_chess_move(before, board): action for board, action in zip(boards, legal, strict=True)}
        if self._name == "connect_four":
            return {string.ascii_lowercase[action]: action for action in legal}
        other = "swap" if self._name == "hex" else "pass"
        return {_cell(before, action) if action < before.size else other: action for action in legal}


def _cell(cells: np.ndarray, index: Any) -> str:
    row, column = divmod(int(index), cells.shape[1])
    return f"{string.ascii_lowercase[column]}{len(cells) - row}"


def _chess_move(before: np.ndarray, after: np.ndarray) -> str:
    """Castling fills two cells and is named by the king's. En passant empties two, and is named by the mover's."""
    filled = np.flatnonzero((after != before) & (after != EMPTY))
    target = max(filled, key=lambda index: after.flat[index] in "Kk")
    piece = after.flat[target]
    own = [
        i for i in np.flatnonzero((after == EMPTY) & (before != EMPTY)) if before.flat[i].isupper() == piece.isupper()
    ]
    source = max(own, key=lambda index: before.flat[index] == piece)
    return _cell(before, source) + _cell(before, target) + piece.lower() * bool(before.flat[source] != piece)
