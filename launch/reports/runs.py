"""Reading run folders: finding them, and each one's score and learning curve."""

import dataclasses
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...envs.errors import UsageError
from ..benchmarks import Protocol
from ..config.overrides import flatten
from ..config.settings import LoopSettings
from ..storage.folder import RunFolder
from ..user_files import parsing
from .results import Curve

CURVE_POINTS = 25


def find_runs(directory: Path) -> Iterator[Path]:
    """The run folders at or below `directory`."""
    seen = set()
    for parent, folders, files in os.walk(directory, followlinks=True):
        is_new = (real := os.path.realpath(parent)) not in seen
        seen.add(real)
        if is_new and "config.json" in files:
            yield Path(parent)
        folders[:] = sorted(folders) if is_new and "config.json" not in files else []


@dataclasses.dataclass(frozen=True)
class Run:
    path: Path
    config: dict[str, Any]
    summary: dict[str, Any] | None  # None until it has finished
    train: np.ndarray  # [episodes, 2]: the simulator's steps when it ended, and its return
    evaluation: np.ndarray  # likewise
    clock: np.ndarray  # [logs, 2]: the simulator's steps, and seconds

    def budget(self, protocol: Protocol | None, task: str) -> float:
        repeat = self.config["specs"].get("action_repeat", 1)
        return protocol.budgets[task] if protocol else self.config["steps"] * repeat

    def final_evaluation(self) -> float | None:
        summary = self.summary or {}
        if summary.get("mean_return") is not None:
            return summary["mean_return"]
        final = self.evaluation[self.evaluation[:, 0] >= self.budget(None, ""), 1]
        return float(final.mean()) if len(final) else None

    def training_score(self, budget: float, window: float) -> tuple[float | None, bool]:
        """The mean of the episodes that end in the window, and true; or else the last before it, and false."""
        steps, returns = self.train[self.train[:, 0] <= budget].T
        inside = returns[steps > budget - window]
        if len(inside):
            return float(inside.mean()), True
        return float(returns[-1]) if len(returns) else None, False

    def curve(self, budget: float) -> Curve:
        points = np.linspace(0, budget, CURVE_POINTS + 1)[1:]
        hours = np.interp(points, *np.vstack([[0, 0], self.clock]).T) / 3600 if len(self.clock) else None
        means = self.returns_at(points)
        return Curve(points, hours, means, means, means)

    def returns_at(self, points: np.ndarray) -> np.ndarray:
        """The mean of the training episodes that ended since the point before. With none, the last mean, or NaN."""
        steps, returns = self.train[self.train[:, 0] <= points[-1]].T
        stretch = np.searchsorted(points, steps)
        counts, sums = (np.bincount(stretch, weights, len(points)) for weights in (None, returns))
        means = np.where(counts, sums / np.maximum(counts, 1), np.nan)
        return means[np.maximum.accumulate(np.arange(len(points)) * (counts > 0))]


def read_run(path: Path, note: Callable[[str], None]) -> Run:
    folder = RunFolder(path)
    config, summary = _read_config(folder), None
    if folder.summary.exists():
        with parsing(f"{folder.summary} is damaged"):
            summary = json.loads(folder.summary.read_bytes())
            mean_return = summary.get("mean_return")
            summary["mean_return"] = None if mean_return is None else float(mean_return)
            summary = summary if summary["agent_steps"] >= config["steps"] else None
    episodes = _read_log(folder.episodes, lambda row: (row["env_steps"], row["return"], row["kind"] == "eval"), 3, note)
    clock = _read_log(folder.metrics, lambda row: (row["env_steps"], row["seconds"]), 2, note)
    is_eval = episodes[:, 2] == 1
    return Run(path, config, summary, episodes[~is_eval, :2], episodes[is_eval, :2], clock)


def _read_config(folder: RunFolder) -> dict[str, Any]:
    """With the types that a report relies on, and the loop's defaults for settings that the run is older than."""
    config = folder.read_config()
    with parsing(f"{folder.path / 'config.json'} is damaged"):
        settings = flatten({"loop": LoopSettings()}) | config["settings"]
        counts = [config["steps"], config["seed"], settings["loop.eval_episodes"], settings["loop.eval_limit"]]
        repeats = [config["specs"].get("action_repeat", 1), settings.get("env.action_repeat", 1)]
        if not all(isinstance(config[key], str) for key in ("agent", "env", "preset")):
            raise TypeError("a name is not text")
        if not all(isinstance(count, int) and 0 <= count < 2**63 for count in counts + repeats) or 0 in repeats:
            raise TypeError("a count is not a whole number in its range")
    return config | {"settings": settings}


def _read_log(
    path: Path, pick: Callable[[Any], tuple[Any, ...]], width: int, note: Callable[[str], None]
) -> np.ndarray:
    """`[lines, width]` numbers from a file of JSON lines."""

    def rows() -> Iterator[tuple[float, ...]]:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield tuple(map(float, pick(json.loads(line.decode()))))
                except (KeyError, OverflowError, TypeError, ValueError) as error:
                    if line.endswith(b"\n") and file.read(2**16).strip():
                        raise UsageError(f"{path}, line {number} is damaged: {error!r}.") from None
                    note(f"The last line of {path} is cut off. The lines before it were read.")

    return np.fromiter(rows() if path.exists() else (), np.dtype((float, width)))
