"""What `--agent.FIELD` sets for Q-learning and Dyna-Q. The defaults are Sutton and Barto's for their maze."""

import dataclasses
from typing import Literal, Self

from ...envs.errors import UsageError
from ...envs.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class QLearningSettings(Settings):
    discount: float = setting(0.95, "Gamma.", at_least=0, at_most=1)
    step_size: float = setting(0.1, "Alpha.", above=0, at_most=1)
    epsilon: float = setting(0.1, "Chance of a random action in training.", at_least=0, at_most=1)
    initial_value: float = setting(0.0, "Of every action. A high one makes the agent try them all.")


@dataclasses.dataclass(frozen=True)
class DynaSettings(QLearningSettings):
    planning_steps: int = setting(10, "Updates from the model after each real step.", at_least=1, at_most=100_000)
    model: Literal["sample", "counts"] = setting("sample", "sample draws one outcome; counts averages over all.")
    outcomes: int | None = setting(
        None, "Kept for each pair. Default: the latest, or for counts 16 distinct ones.", at_least=1
    )
    sweeping: Literal["uniform", "prioritized"] = setting("uniform", "How planning picks a state and an action.")
    threshold: float = setting(1e-4, "Prioritized sweeping ignores errors up to this.", at_least=0)
    bonus: float = setting(0.0, "Kappa of Dyna-Q+: planning adds it × √(steps since an action was tried).", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bonus and self.sweeping == "prioritized":
            raise UsageError("a bonus changes every priority at every step. Use sweeping uniform, or bonus 0.")

    def resolved(self) -> Self:
        return dataclasses.replace(self, outcomes=self.outcomes or {"sample": 1, "counts": 16}[self.model])
