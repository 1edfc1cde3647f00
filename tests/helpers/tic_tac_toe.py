"""Tic-tac-toe solved by minimax, and a policy played against every reply."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from planax.envs import LAST, make

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
BATCH = 256


@functools.cache
def move_values(mine, theirs):
    """The exact outcome of each legal move, given the two players' cells as frozensets."""

    def after(cell):
        now = mine | {cell}
        if any(now.issuperset(line) for line in LINES):
            return 1
        return -max(move_values(theirs, now).values(), default=0)

    return {cell: after(cell) for cell in range(9) if cell not in mine | theirs}


def values_on(board):
    return move_values(*(frozenset(np.flatnonzero(board[..., side]).tolist()) for side in (0, 1)))


def games_lost(policy, only_optimal):
    """Lost and played games of a loaded policy, with both colours, against every reply or every optimal one."""
    env, key = policy.env or make("pgx/tic_tac_toe"), jax.random.key(0)
    step = jax.jit(jax.vmap(env.step, (0, None, 0)))
    memory = policy.agent.init_memory(jnp.arange(BATCH))
    act = jax.jit(lambda timestep: policy.agent.act(policy.params, key, memory, timestep, "eval")[0])

    def in_batches(function, *trees):
        count = len(jax.tree.leaves(trees)[0])
        picks = [np.minimum(np.arange(start, start + BATCH), count - 1) for start in range(0, count, BATCH)]
        parts = [function(*jax.tree.map(lambda x, pick=pick: x[pick], trees)) for pick in picks]
        return jax.tree.map(lambda *xs: np.concatenate(xs)[:count], *parts)

    lost = played = 0
    for colour in 0, 1:
        state, timestep = jax.device_get(jax.vmap(env.reset)(key[None]))
        for move in range(9):
            if move % 2 == colour:
                rows, actions = np.arange(len(timestep.reward)), in_batches(act, timestep)
            else:
                options = [values_on(board) for board in timestep.observation["board"]]
                replies = [
                    (row, cell)
                    for row, values in enumerate(options)
                    for cell, value in values.items()
                    if value == max(values.values()) or not only_optimal
                ]
                rows, actions = np.array(replies, np.int32).T
            chosen = jax.tree.map(lambda x, rows=rows: x[rows], state)
            state, timestep = in_batches(lambda state, action: step(state, key, action), chosen, actions)
            over = timestep.step_type == LAST
            lost, played = lost + (move % 2 != colour) * int((timestep.reward > 0).sum()), played + int(over.sum())
            state, timestep = jax.tree.map(lambda x, over=over: x[~over], (state, timestep))
            if over.all():
                break
    return lost, played
