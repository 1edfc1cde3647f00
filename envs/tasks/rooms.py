"""Mazes from the literature. Each takes the rules of `maze`, such as `slip`."""

from typing import Any

import numpy as np

from ..errors import UsageError
from .maze import ChangingMaze, Maze, changing_maze, maze

DYNA_MAZE = """
    .......#G
    ..#....#.
    S.#....#.
    ..#......
    .....#...
    .........
"""
FOUR_ROOMS = """
    #############
    #.....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #.....#.....#
    ##.####.....#
    #.....###G###
    #.....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #############
"""
HALLWAYS = ((3, 6), (6, 2), (7, 9), (10, 6))
MAX_LEVELS = 6


def dyna_maze(**rules: Any) -> Maze:
    """Sutton and Barto (2018), example 8.1: 47 states, and 14 steps from the start to the goal."""
    return maze(DYNA_MAZE, **rules)


def blocking_maze(change_at: int = 1000, time_limit: int = 3000, **rules: Any) -> ChangingMaze:
    """Their example 8.2: the gap on the right closes, and one on the left opens."""
    return changing_maze(_barrier("########."), _barrier(".########"), change_at, time_limit, **rules)


def shortcut_maze(change_at: int = 3000, time_limit: int = 6000, **rules: Any) -> ChangingMaze:
    """Their example 8.3: a shorter way opens on the right, and the old one stays."""
    return changing_maze(_barrier(".########"), _barrier(".#######."), change_at, time_limit, **rules)


def _barrier(row: str) -> str:
    return "\n".join(["........G", ".........", ".........", row, ".........", "...S....."])


def four_rooms(slip: float = 1 / 3, **rules: Any) -> Maze:
    """Sutton, Precup and Singh (1999): 104 states, with the goal in the east hallway."""
    return maze(FOUR_ROOMS, slip=slip, **rules)


def nine_rooms(levels: int = 2, **rules: Any) -> Maze:
    """Silver and Ciosek (2012): a 3×3 grid, nested in 3×3 rooms `levels − 1` times, with the goal in a corner.

    Their stochastic version has `stay=0.05`.
    """
    if not 1 <= levels <= MAX_LEVELS:
        raise UsageError(f"levels must be from 1 to {MAX_LEVELS}, not {levels}.")
    symbols = np.full((3, 3), ".")
    for level in range(levels - 1):
        side = len(symbols)
        walled = np.pad(symbols, (0, 1), constant_values="#")
        doorway = slice((side - 3**level) // 2, (side + 3**level) // 2)
        walled[doorway, -1] = walled[-1, doorway] = "."
        symbols = np.tile(walled, (3, 3))[:-1, :-1]
    symbols[0, 0], symbols[-1, -1] = "G", "S"
    return maze(symbols, **rules)
