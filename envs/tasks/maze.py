"""Mazes from a text map: `#` is a wall, `.` a floor, `S` a start, `G` a goal and `H` a hole."""

import dataclasses
import textwrap
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError
from ..tabular.env import TabularEnv, TabularState
from ..tabular.mdp import TabularMDP
from ..timesteps import transition

ACTIONS = ("up", "right", "down", "left")
MOVES = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
MAX_CELLS = 2**22
_SPELLINGS = str.maketrans({" ": ".", "F": ".", "f": ".", "X": "#", "x": "#", "s": "S", "g": "G", "h": "H"})


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Maze(TabularEnv):
    """States are the open cells, row by row. Actions are up, right, down and left. Goals and holes are terminal."""

    symbols: np.ndarray  # [height, width], the map's characters
    cells: np.ndarray  # [S, 2], each state's row and column
    neighbours: np.ndarray  # [S, 4], where each action leads if it does not slip

    def grid(self, per_state: Any, fill: Any = np.nan) -> np.ndarray:
        """`[S]` numbers laid out as `[height, width]`, with `fill` in the walls."""
        per_state = np.asarray(per_state)
        grid = np.full(self.symbols.shape, fill, np.result_type(per_state, fill))
        grid[tuple(self.cells.T)] = per_state
        return grid

    def state_at(self, row: int, column: int) -> int:
        return int(np.flatnonzero((self.cells == (row, column)).all(-1))[0])


def read_map(text: str) -> np.ndarray:
    """A map's `[height, width]` symbols.

    `X` is a wall too, and `F` a floor, as is a space unless all cells have one between them.
    """
    if len(text) > 4 * MAX_CELLS:  # with spaces between the cells, and line ends
        raise UsageError(f"the map is too long for the limit of {MAX_CELLS:,} cells.")
    lines = enumerate(textwrap.dedent(text.replace("\r\n", "\n")).splitlines(), 1)
    rows = {number: line.rstrip() for number, line in lines if line.strip()}
    spaced = not any(row[1::2].strip() for row in rows.values())
    if not spaced and any(" " in row for row in rows.values()) and len(rows) <= max(rows) - min(rows):
        blank = next(number + 1 for number in rows if number + 1 not in rows)
        raise UsageError(f"line {blank} of the map is blank. If it is a row of floors, write them as dots.")
    rows = {number: row[:: 2 if spaced else 1].translate(_SPELLINGS) for number, row in rows.items()}
    if not rows:
        raise UsageError("the map is empty.")
    for number, row in rows.items():
        if strange := row.lstrip("#.SGH"):
            known = "# (wall), . (floor), S (start), G (goal) and H (hole)"
            raise UsageError(f"line {number} of the map has {strange[0]!r}. A map is made of {known}.")
    width = len(next(iter(rows.values())))
    for number, row in rows.items():
        if len(row) != width:
            raise UsageError(f"line {number} of the map has {len(row)} cells, but its first row has {width}.")
    if len(rows) * width > MAX_CELLS:
        raise UsageError(f"the map has {len(rows) * width:,} cells, more than the limit of {MAX_CELLS:,}.")
    return np.array(list(rows.values())).view("U1").reshape(len(rows), width)


def maze(
    layout: str | np.ndarray,
    *,
    slip: float = 0.0,
    stay: float = 0.0,
    step_reward: float = 0.0,
    goal_reward: float = 1.0,
    time_limit: int = 1000,
    numbered: np.ndarray | None = None,
) -> Maze:
    """A maze from a text map or its symbols. With no `S`, an episode starts on any floor.

    Args:
        slip: the chance of moving in one of the three other directions.
        stay: the chance of not moving.
        step_reward: paid for every step.
        goal_reward: paid as well on entering a goal.
        numbered: `[height, width]`, the cells that are states, if some walls should be too.
    """
    if not (slip >= 0 and stay >= 0 and slip + stay <= 1):
        raise UsageError(f"slip and stay are chances that sum to at most 1, not {slip} and {stay}.")
    symbols = read_map(layout) if isinstance(layout, str) else layout
    cells = np.argwhere(symbols != "#" if numbered is None else numbered)
    kinds, states = symbols[tuple(cells.T)], np.arange(len(cells), dtype=np.int32)
    starts = np.flatnonzero(kinds == ("S" if "S" in kinds else "."))
    if not len(starts):
        raise UsageError("the map has no floor to start on.")
    entered = np.full(np.add(symbols.shape, 2), -1, np.int32)
    entered[tuple(cells.T + 1)] = np.where(kinds == "#", -1, states)
    neighbours = np.stack([entered[tuple((cells + move).T + 1)] for move in MOVES], -1)
    neighbours = np.where(neighbours < 0, states[:, None], neighbours)

    turns = np.arange(4 if slip else 1)
    next_states = neighbours[:, (np.arange(4)[:, None] + turns) % 4]
    chances = np.where(turns == 0, 1.0 - slip - stay, slip / 3)
    if stay:
        next_states = np.dstack([next_states, np.tile(states[:, None], 4)])
        chances = np.append(chances, stay)
    rewards = (step_reward + goal_reward * (kinds == "G").astype(float))[next_states]
    terminal = (kinds == "G") | (kinds == "H")
    mdp = TabularMDP.from_sparse(
        next_states, np.broadcast_to(chances, rewards.shape), rewards @ chances, terminal=terminal
    )
    return Maze(
        mdp,
        starts,
        rewards.astype(np.float32),
        time_limit,
        ACTIONS,
        symbols=symbols,
        cells=cells,
        neighbours=neighbours,
    )


@dataclasses.dataclass(frozen=True, eq=False)
class ChangingMaze:
    """A maze whose walls move after `change_at` steps. `before` and `after` number their states alike.

    An `Env` keeps nothing across a reset, so one episode is the whole experiment: a goal leads back to the start.
    """

    before: Maze
    after: Maze
    change_at: int
    time_limit: int

    def observation_spec(self) -> specs.DiscreteArray:
        return self.before.observation_spec()

    def action_spec(self) -> specs.DiscreteArray:
        return self.before.action_spec()

    def reset(self, key: jax.Array) -> tuple[TabularState, TimeStep]:
        return self.before.reset(key)

    def step(self, state: TabularState, key: jax.Array, action: jax.Array) -> tuple[TabularState, TimeStep]:
        index, reward, ended = self.sample(key, state.index, action, state.steps)
        index = jnp.where(ended, self.reset(jax.random.fold_in(key, 1))[0].index, index)
        steps = state.steps + 1
        return TabularState(index, steps), transition(index, reward, truncated=steps >= self.time_limit)

    def sample(self, key: jax.Array, index: jax.Array, action: jax.Array, time: jax.Array) -> tuple[jax.Array, ...]:
        """`TabularEnv.sample` in the maze as it stands after `time` steps, for a loop that keeps its own clock."""
        outcomes = zip(self.before.sample(key, index, action), self.after.sample(key, index, action), strict=True)
        return tuple(jnp.where(time < self.change_at, before, after) for before, after in outcomes)


def changing_maze(before: str, after: str, change_at: int, time_limit: int, **rules: Any) -> ChangingMaze:
    """From two maps of one size. `rules` are those of `maze`."""
    first, second = read_map(before), read_map(after)
    if first.shape != second.shape:
        raise UsageError(f"the maps must have one size, not {first.shape} and {second.shape}.")
    numbered = (first != "#") | (second != "#")
    old, new = (maze(symbols, numbered=numbered, time_limit=time_limit, **rules) for symbols in (first, second))
    return ChangingMaze(old, new, change_at, time_limit)
