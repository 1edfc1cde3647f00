"""Reading a text file of recorded games."""

import re
from pathlib import Path

import numpy as np

from ....envs.errors import UsageError

NO_MOVE = -1
MAX_BYTES = 2**30


def read_games(path: Path, num_actions: int) -> tuple[list[int], np.ndarray]:
    """Line numbers, and `[games, moves]` actions padded with `NO_MOVE`. A line of numbers is a game."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES // 2**20} MB.")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"cannot read the games in {path} as UTF-8 text: {error}.") from None
    games: dict[int, list[int]] = {}
    for number, line in enumerate(text.splitlines(), start=1):
        cells = re.findall(r"""[^\s,;|"'\[\]]+""", line.partition("#")[0])
        wrong = next(
            (cell for cell in cells if not (re.fullmatch("[0-9]{1,9}", cell) and int(cell) < num_actions)), None
        )
        is_title = not games and cells and cells[0][0].isalpha()
        if wrong is not None and not is_title:
            raise UsageError(f"{path}, line {number}: {wrong[:20]!r} is not an action from 0 to {num_actions - 1}.")
        if cells and not is_title:
            games[number] = [int(cell) for cell in cells]
    if not games:
        raise UsageError(f"{path} holds no game. Give one on each line, as action numbers: 4 0 8 2")
    moves = np.full((len(games), max(map(len, games.values()))), NO_MOVE, np.int32)
    for row, game in zip(moves, games.values(), strict=True):
        row[: len(game)] = game
    return list(games), moves
