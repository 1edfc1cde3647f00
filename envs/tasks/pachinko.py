"""A grid of pegs, where many moves run into something (Khetarpal et al. 2020)."""

from typing import Any

import numpy as np

from ..errors import UsageError
from .maze import Maze, maze


def pachinko(side: int = 11, **rules: Any) -> Maze:
    """A peg stands wherever the row and the column are both odd. The goal is at the top right. `rules` are `maze`'s."""
    if not 2 <= side <= 2048:
        raise UsageError(f"the side must be from 2 to 2048, not {side}.")
    symbols = np.full((side, side), ".")
    symbols[1::2, 1::2], symbols[0, -1] = "#", "G"
    return maze(symbols, **rules)
