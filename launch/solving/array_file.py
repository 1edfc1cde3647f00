"""An MDP from an .npz file that holds the arguments of `TabularMDP.from_dense` or `from_sparse`."""

import zipfile
from pathlib import Path

from ...envs.errors import UsageError
from ..user_files import parsing, read_array
from .problem import Problem

MAX_UNPACKED_BYTES = 2**32
DENSE, SPARSE = ("transitions", "rewards"), ("next_states", "probabilities", "rewards")
OPTIONAL = ("terminal", "available")


def read_arrays(path: Path) -> Problem:
    complaint = f"{path} is not an .npz file of plain arrays, as numpy.savez writes them"
    with parsing(complaint), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        _check_names(path, list(members))
        if sum(member.file_size for member in members.values()) > MAX_UNPACKED_BYTES:
            raise UsageError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
        arrays = {name: read_array(archive, member.filename) for name, member in members.items()}
    if any(array.ndim > 3 for array in arrays.values()):
        raise UsageError(f"{path} holds a batch of MDPs. Solve those in Python, with planax.planning.solve.")

    from ...envs.tabular.mdp import TabularMDP

    return Problem(TabularMDP.from_dense(**arrays) if "transitions" in arrays else TabularMDP.from_sparse(**arrays))


def _check_names(path: Path, names: list[str]) -> None:
    known = dict.fromkeys(DENSE + SPARSE + OPTIONAL)
    if strange := [name for name in names if name not in known]:
        raise UsageError(f"{path} has the array {strange[0]!r}. The names that it may use: {', '.join(known)}.")
    if set(names) - set(OPTIONAL) not in (set(DENSE), set(SPARSE)):
        raise UsageError(f"{path} must hold rewards, and either transitions or both next_states and probabilities.")
