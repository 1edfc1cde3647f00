"""What a benchmark fixes: tasks, a budget, environment settings, a scoring rule and a scale."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from ...envs.errors import unknown
from ..config.settings import LoopSettings
from .names import spelling_key

# Training episodes are scored at the budget, so a run may go on a little, as DreamerV3's do.
ALLOWED_OVERRUN = 1.1
ATARI_FRAMES = 108_000
EVALUATION_RULE = "the mean of the final evaluation's episodes"


@dataclasses.dataclass(frozen=True)
class Scale:
    """A named set of baselines. A task's low score becomes 0, and its high score 1, which is shown as `shown_as`."""

    name: str
    summary: str
    bounds: Mapping[str, tuple[float, float]]
    shown_as: float = 100

    def normalise(self, task: str, score: Any) -> Any:
        low, high = self.bounds[task]
        return (score - low) / (high - low)


@dataclasses.dataclass(frozen=True)
class Protocol:
    """One variant of a benchmark. Budgets and windows count the simulator's steps: for Atari, frames."""

    name: str  # benchmark/variant
    summary: str
    budgets: Mapping[str, int]  # by task
    settings: Mapping[str, Any]  # any others are the agent's to choose
    scale: Scale
    eval_episodes: int = 0
    window: int = 0  # if not 0, the score is the mean of the training episodes that end this close to the budget
    longest_episode: int = ATARI_FRAMES  # an evaluation must not cut it short

    @property
    def benchmark(self) -> str:
        return self.name.partition("/")[0]

    @property
    def rule(self) -> str:
        if self.window:
            return f"the mean of the training episodes that end in the budget's last {self.window:,} simulator steps"
        return EVALUATION_RULE

    def overrides(self) -> dict[str, Any]:
        return {**self.settings, "loop.eval_episodes": self.eval_episodes}

    def agent_steps(self, task: str, settings: Mapping[str, Any]) -> int:
        return -(-self.budgets[task] // settings.get("env.action_repeat", 1))

    def departures(self, task: str, steps: int, settings: Mapping[str, Any]) -> list[str]:
        """How a run of this many agent steps, with these dotted settings, fails to follow the protocol."""
        if task not in self.budgets:
            return [f"{task} is not among its tasks"]
        found = [
            f"{name} is {settings.get(name)}, not {value}"
            for name, value in self.settings.items()
            if settings.get(name) != value
        ]
        due = self.agent_steps(task, settings)
        if not due <= steps <= due * (ALLOWED_OVERRUN if self.window else 1):
            found.append(f"steps is {steps:,}, not {due:,}")
        whole = -(-self.longest_episode // settings.get("env.action_repeat", 1))
        for name, least in () if self.window else (("eval_episodes", 1), ("eval_limit", whole)):
            if (value := settings.get(f"loop.{name}", getattr(LoopSettings, name))) < least:
                found.append(f"loop.{name} is {value:,}, not at least {least:,}")
        return found


@dataclasses.dataclass(frozen=True)
class Benchmark:
    name: str
    summary: str
    prefix: str  # of its tasks' environment names
    protocols: tuple[Protocol, ...]  # the first is the default, and a run is said to follow the first that fits
    scales: tuple[Scale, ...]

    @functools.cached_property
    def tasks(self) -> tuple[str, ...]:
        return tuple(sorted({task for protocol in self.protocols for task in protocol.budgets}))

    @functools.cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {spelling_key(task): task for task in self.tasks}

    def task_called(self, name: str) -> str | None:
        """The task that `name` spells, such as `ms_pacman` for `Ms. Pac-Man` or `ALE/MsPacman-v5`."""
        return self._by_spelling.get(spelling_key(name))

    def task_of(self, env: str) -> str | None:
        """The task that the environment with this planax name is, if any."""
        family, slash, task = env.rpartition("/")
        return self.task_called(task) if family + slash == self.prefix and not {":", "<"} & set(env) else None

    def followed(self, task: str, steps: int, settings: Mapping[str, Any]) -> Protocol | None:
        return next((each for each in self.protocols if not each.departures(task, steps, settings)), None)

    def scale(self, name: str) -> Scale:
        scales = {scale.name: scale for scale in self.scales}
        if name not in scales:
            raise unknown(f"{self.name} baseline set", name, scales)
        return scales[name]
