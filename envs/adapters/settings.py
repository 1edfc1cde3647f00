"""What `--env.FIELD` sets, for each family of environments that has settings."""

import dataclasses
from typing import Self

from ..settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class EnvSettings(Settings):
    def for_evaluation(self) -> Self:
        """These settings without the ones that only help training."""
        return self


@dataclasses.dataclass(frozen=True)
class AtariSettings(EnvSettings):
    size: int = setting(84, "Height and width of a frame.", at_least=8, at_most=210)
    grey: bool = setting(True, "One channel instead of RGB.")
    action_repeat: int = setting(4, "Frames per agent step. The last two are max-pooled.", at_least=1)
    sticky: float = setting(0.0, "Chance that a frame repeats the previous action.", at_least=0, at_most=1)
    noop_max: int = setting(30, "Most no-op frames at the start. 0 gives a fixed start.", at_least=0)
    fire_on_reset: bool = setting(False, "Press FIRE at the start, in games that have it.")
    full_actions: bool = setting(False, "All 18 actions instead of the game's minimal set.")
    max_frames: int = setting(108_000, "Time limit of a game, in frames.", at_least=1, at_most=2**31 - 1)
    train_frames: int | None = setting(None, "A shorter one, for training only.", at_least=1)
    life_loss: bool = setting(False, "A lost life ends a training episode. Scores stay whole games.")
    clip_rewards: bool = setting(False, "Train on the sign of the reward. Scores stay unclipped.")

    def for_evaluation(self) -> Self:
        return dataclasses.replace(self, train_frames=None, life_loss=False, clip_rewards=False)


@dataclasses.dataclass(frozen=True)
class DmcSettings(EnvSettings):
    action_repeat: int = setting(1, "Control steps per agent step. Their rewards are summed.", at_least=1)


@dataclasses.dataclass(frozen=True)
class DmcPixelSettings(DmcSettings):
    size: int = setting(64, "Height and width of a frame.", at_least=8, at_most=480)


@dataclasses.dataclass(frozen=True)
class MazeSettings(EnvSettings):
    slip: float = setting(0.0, "Chance of moving in another direction.", at_least=0, at_most=1)
    step_reward: float = setting(0.0, "Paid for every step.")
    goal_reward: float = setting(1.0, "Paid as well on entering a goal.")
    time_limit: int = setting(1000, "Most steps in an episode.", at_least=1, at_most=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class NineRoomsSettings(MazeSettings):
    levels: int = setting(2, "How deeply rooms are nested. 1 is a 3×3 grid.", at_least=1, at_most=6)


@dataclasses.dataclass(frozen=True)
class ChangingMazeSettings(MazeSettings):
    change_at: int = setting(1000, "The step at which the walls move.", at_least=0, at_most=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class HanoiSettings(EnvSettings):
    discs: int = setting(3, "How many discs.", at_least=1, at_most=13)
    slip: float = setting(0.0, "Chance of making another legal move.", at_least=0, at_most=1)
    time_limit: int = setting(1000, "Most steps in an episode.", at_least=1, at_most=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class RandomMdpSettings(EnvSettings):
    states: int = setting(50, "How many states.", at_least=1)
    actions: int = setting(4, "How many actions.", at_least=1)
    successors: int | None = setting(4, "Successors of each state and action. none: dense.", at_least=1)
    seed: int = setting(0, "Decides the MDP.", at_least=0)
    time_limit: int = setting(100, "Steps in an episode.", at_least=1, at_most=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class CatchSettings(EnvSettings):
    size: int | None = setting(
        None, "Show a square image of this side. Default: the 10×5 grid.", at_least=10, at_most=512
    )
