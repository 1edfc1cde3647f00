"""An MDP from a table of state, action, next state, probability and reward. States and actions may have any names."""

import math
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...envs.errors import UsageError
from ...envs.tabular import entries
from ...envs.tabular.checks import ROW_TOLERANCE
from ..tables import Table, read_number, read_table
from .problem import Problem

COLUMNS = {
    "state": ("s", "from", "from state", "current state"),
    "action": ("a",),
    "next state": ("next", "s'", "s′", "s2", "state'", "next s", "s next", "to", "to state", "successor"),
    "probability": ("p", "prob", "chance", "transition probability"),
    "reward": ("r",),
}
OPTIONAL_COLUMNS = {"done": ("terminated", "terminal")}
MAX_PAIRS = 2**24
_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes"], True) | dict.fromkeys(["0", "0.0", "false", "no", ""], False)


def read_transitions(path: Path) -> Problem:
    """A state with no rows is terminal, and so is the end of a row marked `done`. Rows for one outcome add up."""
    table = read_table(path, COLUMNS, OPTIONAL_COLUMNS)
    state_names, (states, successors) = _number(table, "state", "next state")
    action_names, (actions,) = _number(table, "action")
    probabilities, rewards = np.array(table.numbers("probability")), np.array(table.numbers("reward"))

    def refuse(faulty: np.ndarray, fault: Callable[[int], str]) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            place = f"state {state_names[states[row]]!r}, action {action_names[actions[row]]!r}"
            raise table.mistake(row, f"{place}: {fault(row)}.")

    refuse(probabilities < 0, lambda row: f"the probability is {probabilities[row]:g}")
    # Each state numbers its own actions, so that names which differ from state to state do not widen the table.
    pairs, pair_of = np.unique(states * len(action_names) + actions, return_inverse=True)
    owners, named = np.divmod(pairs, len(action_names))
    slots = np.arange(len(pairs)) - np.searchsorted(owners, owners)
    sums = np.bincount(pair_of, probabilities)[pair_of]
    refuse(np.abs(sums - 1) > ROW_TOLERANCE, lambda row: f"the probabilities sum to {sums[row]:.7g}, not 1")
    terminal, ends = ~np.isin(np.arange(len(state_names)), owners), _ends(table)
    refuse(
        _strays(state_names, terminal)[successors] & ~ends,
        lambda row: (
            f"the next state {state_names[successors[row]]} is out of range. If it is terminal, add a column done"
        ),
    )

    shape = len(state_names), int(slots.max()) + 1
    if shape[0] * shape[1] > MAX_PAIRS:
        raise UsageError(
            f"state {state_names[owners[slots.argmax()]]!r} has {shape[1]:,} actions. Room for as many in all"
            f" {shape[0]:,} states is more than a table's limit of {MAX_PAIRS:,} pairs."
        )
    action_numbers = np.full(shape, -1, np.int32)
    action_numbers[owners, slots] = named
    places = (owners * shape[1] + slots)[pair_of]
    rows, rewards, ending = entries.collect(shape, places, successors, probabilities / sums, rewards, ends)

    from ...envs.tabular.mdp import TabularMDP

    masks = {"terminal": terminal, "available": action_numbers >= 0, "ending": ending}
    return Problem(
        TabularMDP.from_sparse(*entries.pad(rows), rewards, **masks), state_names, action_names, action_numbers
    )


def _number(table: Table, *columns: str) -> tuple[list[int | str], list[np.ndarray]]:
    """The names in these columns, whole numbers in order and then the rest as they come, and each cell's index."""
    cells = [table.text(column) for column in columns]
    names: dict[str, int | str] = {}
    spellings: dict[int | tuple[str, ...], str] = {}
    for column in cells:
        for cell in dict.fromkeys(column):
            name = names[cell] = _name(cell, table.decimal_marks)
            other = spellings.setdefault(name if isinstance(name, int) else _words(cell), cell)
            if other != cell and (isinstance(name, str) or re.match(r"0\d", cell) or re.match(r"0\d", other)):
                fault = "differ only in case, spacing or leading zeros. Spell them alike, or tell them apart"
                raise table.mistake(column.index(cell), f"{cell!r} and {other!r} {fault}.")
    ordered = sorted(dict.fromkeys(names.values()), key=lambda name: (1, 0) if isinstance(name, str) else (0, name))
    index = {name: number for number, name in enumerate(ordered)}
    return ordered, [np.array([index[names[cell]] for cell in column]) for column in cells]


def _name(cell: str, decimal_marks: str) -> int | str:
    """A whole number however a spreadsheet or NumPy has formatted it, or else the text."""
    if cell.isdecimal() and len(cell) <= 18:
        return int(cell)
    if re.fullmatch(r"[+-]?\d[\d.,'\s]{0,24}(e\+\d\d)?", cell):
        number = next(filter(math.isfinite, (read_number(cell, mark) for mark in decimal_marks)), math.nan)
        if number.is_integer() and abs(number) < 2**53:
            return int(number)
    return cell


def _words(cell: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|\S", unicodedata.normalize("NFKC", cell).casefold()))


def _strays(names: list[int | str], terminal: np.ndarray) -> np.ndarray:
    """If states are numbered in sequence, the ones with no rows that lie beyond a gap in it: they are slips."""
    if any(isinstance(name, str) for name in names):
        return np.zeros(len(names), bool)
    runs = np.cumsum(np.diff(np.array(names), prepend=names[0]) > 1)
    return runs != runs[~terminal][0] if np.ptp(runs[~terminal]) == 0 else np.zeros(len(names), bool)


def _ends(table: Table) -> np.ndarray:
    flags = [_FLAGS.get(cell.casefold()) for cell in table.cells.get("done", [""] * len(table))]
    if None in flags:
        row = flags.index(None)
        raise table.mistake(row, f"done must be 1, 0, true or false, not {table.cells['done'][row]!r}.")
    return np.array(flags)
