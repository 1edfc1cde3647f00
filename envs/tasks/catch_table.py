"""Catch as a table that never ends, as Grimm et al. (2020) use it."""

import numpy as np

from ..tabular.env import TabularEnv
from ..tabular.mdp import TabularMDP


def catch_table(rows: int = 10, columns: int = 5) -> TabularEnv:
    """A state is the ball's row and column and the paddle's column. A catch pays 1, and a new ball follows each one."""
    shape = rows, columns, columns
    row, ball, paddle, action, new_ball = np.indices((*shape, 3, columns))
    paddle, landed = np.clip(paddle + action - 1, 0, columns - 1), row == rows - 1
    next_states = np.ravel_multi_index(((row + 1) % rows, np.where(landed, new_ball, ball), paddle), shape)
    caught = (row == rows - 2) & (paddle == ball)
    tables = (table.reshape(-1, 3, columns) for table in (next_states, np.full(row.shape, 1 / columns), 1.0 * caught))
    return TabularEnv(TabularMDP.from_sparse(*tables), np.arange(columns * columns))
