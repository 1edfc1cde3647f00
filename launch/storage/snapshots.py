"""What a run acted with at earlier steps, kept for matches against its own past."""

from pathlib import Path
from typing import Any

import numpy as np

from .folder import durable
from .leaves import by_name, fill


def kept(directory: Path) -> list[int]:
    """The agent steps of the snapshots."""
    return sorted(int(path.stem) for path in directory.glob("*.npz") if path.stem.isdigit())


def save(directory: Path, agent_steps: int, params: Any) -> None:
    directory.mkdir(exist_ok=True)
    with durable(directory / f"{agent_steps}.npz") as file:
        np.savez(file, allow_pickle=False, **{f"params.{name}": leaf for name, leaf in by_name(params).items()})


def load(directory: Path, agent_steps: int, template: Any) -> Any:
    with np.load(directory / f"{agent_steps}.npz", allow_pickle=False) as file:
        return fill(template, {name.removeprefix("params."): file[name] for name in file})


def cut_after(directory: Path, agent_steps: int) -> None:
    """Drops those that a run that was killed made after its last checkpoint."""
    for steps in kept(directory):
        if steps > agent_steps:
            (directory / f"{steps}.npz").unlink()
