"""Padded tables from lists of transitions: SciPy's sparse matrices, and Gymnasium's toy-text tables."""

from typing import Any

import numpy as np
import scipy

from ..errors import UsageError
from .checks import check_size

FREE_PADDING = 2**26  # entries. Beyond this, at least one in `MOST_PADDING` must be real.
MOST_PADDING = 16


def pad(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    """`[S, A, K]` next states and probabilities from a CSR matrix `[S·A, S]`. K is the longest row."""
    lengths, num_states = np.diff(rows.indptr), rows.shape[1]
    shape = num_states, len(lengths) // num_states, max(1, int(lengths.max()))
    check_size(*shape)
    if len(lengths) * shape[2] > max(FREE_PADDING, MOST_PADDING * rows.nnz):
        state, action = divmod(int(lengths.argmax()), shape[1])
        raise UsageError(
            f"state {state}, action {action} has {shape[2]:,} successors, and padding every row to that length"
            f" would take over {MOST_PADDING} times the memory of the table."
        )
    used = np.arange(shape[2]) < lengths[:, None]
    next_states, probabilities = np.zeros(used.shape, np.int32), np.zeros(used.shape, rows.dtype)
    next_states[used], probabilities[used] = rows.indices, rows.data
    return next_states.reshape(shape), probabilities.reshape(shape)


def stack_actions(transitions: Any, shape: tuple[int, ...]) -> Any:
    """One CSR matrix with row `s·A + a`, for rewards of this `[S, A]` shape."""
    by_action = not scipy.sparse.issparse(transitions)
    matrices = [scipy.sparse.csr_array(matrix) for matrix in (transitions if by_action else [transitions])]
    rows: Any = scipy.sparse.vstack(matrices, format="csr") if len(matrices) > 1 else matrices[0]
    if len(shape) != 2 or rows.shape != (shape[0] * shape[1], shape[0]):
        wanted = "[states·actions, states] and [states, actions]"
        raise UsageError(
            f"transitions and rewards must have shapes {wanted}, not {list(rows.shape)} and {list(shape)}."
        )
    return rows[np.arange(rows.shape[0]).reshape(shape[::-1]).T.ravel()] if by_action else rows


def collect(shape: tuple[int, int], pairs: Any, next_states: Any, probabilities: Any, rewards: Any, ends: Any) -> Any:
    """Sums a list of outcomes of the pairs `s·A + a` into CSR rows, `[S, A]` rewards and `[S, A]` chances of ending."""
    size, goes_on = shape[0] * shape[1], ~ends & (probabilities != 0)
    rows = scipy.sparse.csr_array((probabilities[goes_on], (pairs[goes_on], next_states[goes_on])), (size, shape[0]))
    return rows, *(np.bincount(pairs, probabilities * weight, size).reshape(shape) for weight in (rewards, ends))


def read_gymnasium(env: Any) -> Any:
    """`collect` of the table `P[state][action] = [(probability, next state, reward, terminated), ...]`."""
    env = getattr(env, "unwrapped", env)
    if not isinstance(getattr(env, "P", None), dict | list):
        raise UsageError(f"{type(env).__name__} has no transition table. FrozenLake, CliffWalking and Taxi have one.")
    shape = len(env.P), len(env.P[0])
    outcomes = [
        (state * shape[1] + action, *outcome)
        for state in range(shape[0])
        for action in range(shape[1])
        for outcome in env.P[state][action]
    ]
    pairs, probabilities, next_states, rewards, ends = map(np.array, zip(*outcomes, strict=True))
    return collect(shape, pairs, next_states, probabilities.astype(float), rewards, ends.astype(bool))
