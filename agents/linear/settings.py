"""What `--agent.FIELD` sets for linear Dyna."""

import dataclasses
from typing import Literal

from ...envs.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class LinearDynaSettings(Settings):
    discount: float = setting(0.95, "Gamma.", at_least=0, at_most=1)
    step_size: float = setting(0.1, "Alpha of the values.", above=0)
    model_step_size: float = setting(0.1, "Alpha of F and b.", above=0)
    decay_steps: int | None = setting(None, "Step sizes fall as 1 / (1 + steps / this). Default: never.", at_least=1)
    epsilon: float = setting(0.1, "Chance of a random action in training.", at_least=0, at_most=1)
    task: Literal["control", "prediction"] = setting("control", "prediction evaluates uniformly random actions.")
    planning_steps: int = setting(10, "Updates from the model after each real step.", at_least=0, at_most=100_000)
    sweeping: Literal["visited", "random", "prioritized"] = setting(
        "visited", "Plan from recent feature vectors, from single features at random, or from a queue of them."
    )
    memory: int = setting(1000, "Feature vectors that `visited` keeps.", at_least=1, at_most=2**24)
    threshold: float = setting(1e-4, "Prioritized sweeping ignores errors up to this.", at_least=0)
    tilings: int = setting(
        8, "Grids of the tile coding. Numbered states are one-hot instead.", at_least=1, at_most=1024
    )
    tiles: int = setting(6, "Tiles along each side of a grid.", at_least=1)
    max_features: int = setting(2048, "More tiles than this are hashed down to it.", at_least=1)
    low: tuple[float, ...] | None = setting(None, "Lower bounds of the tile coding. Default: the observation's.")
    high: tuple[float, ...] | None = setting(None, "Upper bounds of the tile coding. Default: the observation's.")
