"""What makes a table an MDP. Each refusal names the state and the action."""

from typing import Any

import numpy as np

from ..errors import UsageError

MAX_ENTRIES = 2**30
ROW_TOLERANCE = 1e-5  # lets rows that were normalised in float32 pass


def check_size(num_states: int, num_actions: int, width: int) -> None:
    shape = f"{num_states:,} states × {num_actions:,} actions × {width:,} successors"
    if min(num_states, num_actions, width) < 1:
        raise UsageError(f"an MDP of {shape} is empty.")
    if num_states * num_actions * width > MAX_ENTRIES:
        raise UsageError(f"{shape} is more than the limit of {MAX_ENTRIES:,} entries.")


def as_numbers(xp: Any, given: Any) -> Any:
    try:
        array = xp.asarray(given)
    except (TypeError, ValueError):
        array = None
    if array is None or (array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16"):
        raise UsageError("an MDP's arrays must hold real numbers, in rows of equal length.")
    return array


def check_shapes(next_states: Any, probabilities: Any, rewards: Any, terminal: Any, available: Any, ending: Any) -> Any:
    """Refuses arrays that do not fit together, and returns the terminal states as a mask."""
    shape = probabilities.shape
    if len(shape) not in (3, 4) or (next_states is None and shape[-1] != shape[-3]):
        last = "states" if next_states is None else "successors"
        raise UsageError(f"transition probabilities must have shape [states, actions, {last}], not {list(shape)}.")
    check_size(*shape[-3:])
    if terminal is None or terminal.dtype != bool:
        states = np.asarray([] if terminal is None else terminal).ravel()
        if len(states) == shape[-3] > 1 and np.isin(states, (0, 1)).all():
            states = np.flatnonzero(states)
        if len(wrong := states[(states < 0) | (states >= shape[-3]) | (states != np.floor(states))]):
            raise UsageError(f"the terminal state {wrong[0]} is not among the states 0 to {shape[-3] - 1}.")
        terminal = np.isin(np.arange(shape[-3]), states)
    allowed = {
        "next_states": (next_states, [shape]),
        "rewards": (rewards, [shape[:-1], shape]),
        "terminal": (terminal, [shape[:-2], shape[-3:-2]]),
        "available": (available, [shape[:-1], shape[-3:-1]]),
        "ending": (ending, [shape[:-1]]),
    }
    for name, (array, shapes) in allowed.items():
        if array is not None and array.shape not in shapes:
            raise UsageError(f"{name} must have shape {list(shapes[0])}, not {list(array.shape)}.")
    if next_states is not None and next_states.dtype.kind not in "iu":
        raise UsageError(f"next_states must be integers, not {next_states.dtype}.")
    return terminal


def check_entries(mdp: Any, short_rows: bool) -> bool:
    """Returns whether no row is short. Cheap reductions screen each array, and only a faulty one is searched."""
    probabilities, successors, last = mdp.probabilities, mdp.next_states, mdp.num_states - 1
    if not probabilities.min() >= 0:
        _refuse(~(probabilities >= 0), probabilities, "a probability is {}", by_successor=True)
    if successors is not None and (successors.min() < 0 or successors.max() > last):
        fault = f"the next state {{}} is not among the states 0 to {last}"
        _refuse((successors < 0) | (successors > last), successors, fault, by_successor=True)
    _refuse(~np.isfinite(np.asarray(mdp.rewards)), mdp.rewards, "the reward is {}")

    available = np.asarray(mdp.available)
    if not available.all() and (stuck := ~available.any(-1)).any():
        raise UsageError(
            f"state {np.argwhere(stuck)[0, -1]} has no available action. Give it one, or make it terminal."
        )
    sums = _row_sums(probabilities) if mdp.ending is None else _row_sums(probabilities) + np.asarray(mdp.ending)
    short = (sums < 1 - ROW_TOLERANCE) & available & ~np.asarray(mdp.terminal)[..., None]
    _refuse((sums > 1 + ROW_TOLERANCE) | (short & (not short_rows)), sums, "the probabilities sum to {:.7g}, not 1")
    return not short.any()


def _row_sums(probabilities: Any) -> np.ndarray:
    if isinstance(probabilities, np.ndarray):
        return np.einsum("...k->...", probabilities)  # several times as fast as `sum` on short rows
    return np.asarray(probabilities.sum(-1))


def _refuse(faulty: Any, values: Any, fault: str, by_successor: bool = False) -> None:
    if not faulty.any():
        return
    index = np.unravel_index(int(faulty.argmax()), faulty.shape)
    *batch, state, action = index[:-1] if by_successor else index
    place = "".join(f"MDP {number}, " for number in batch) + f"state {state}, action {action}"
    raise UsageError(f"{place}: {fault.format(np.broadcast_to(values, faulty.shape)[index])}.")
