"""What `--agent.FIELD` sets for the MuZero family. Presets choose the values for an environment."""

import dataclasses
from typing import Literal

from ...envs.errors import UsageError
from ...envs.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class FamilySettings(Settings):
    simulations: int = setting(25, "Leaves evaluated in each search.", at_least=1, at_most=30_000)
    engine: Literal["auto", "mctx", "loop_free"] = setting("auto", "The search engine.")

    network: Literal["auto", "mlp", "conv"] = setting("auto", "auto is conv when there is an image or a board.")
    width: int = setting(64, "Units or channels of the hidden state.", at_least=2)
    blocks: int = setting(1, "Residual blocks in the representation, and in the dynamics.", at_least=0)
    downsample_blocks: tuple[int, ...] = setting((0, 1, 1), "Blocks at 1/2, 1/4 and 1/8 of a frame.", at_least=0)
    head_width: int = setting(64, "Hidden units of the policy, value and reward heads.", at_least=1)
    support: int = setting(300, "Values and rewards use the bins −support…support, after h.", at_least=1)
    history: int = setting(1, "Observations stacked as input.", at_least=1)
    action_history: int = setting(0, "Past actions given as input.", at_least=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "auto is bfloat16 on accelerators.")

    discount: float = setting(0.997, "Gamma.", at_least=0, at_most=1)
    unroll: int = setting(5, "Model steps trained from each position.", at_least=1)
    td_steps: int = setting(10, "Rewards in a value target, before the bootstrap.", at_least=1)
    value_weight: float = setting(1.0, "Weight of the value loss.", at_least=0)
    target_period: int = setting(100, "Updates between copies to the target network.", at_least=1)

    batch_size: int = setting(128, "Positions in an update, over all devices.", at_least=1)
    priority_exponent: float = setting(1.0, "Alpha of prioritised replay. 0 is uniform.", at_least=0)
    importance_exponent: float = setting(1.0, "Beta of the importance weights.", at_least=0, at_most=1)

    optimizer: Literal["adam", "sgd"] = setting("adam", "AdamW, or SGD with momentum 0.9 and L2.")
    learning_rate: float = setting(1e-3, "At the first update.", above=0)
    decay_updates: int = setting(350_000, "Updates over which the rate falls tenfold.", at_least=1)
    decay_floor: float = setting(0.0, "The fraction of the rate at which the decay stops.", at_least=0, at_most=1)
    weight_decay: float = setting(1e-4, "Weight decay.", at_least=0)
    max_grad_norm: float | None = setting(5.0, "Gradients are clipped to this norm.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.downsample_blocks) != 3:
            raise UsageError(f"downsample_blocks must be three numbers, not {self.downsample_blocks}.")


@dataclasses.dataclass(frozen=True)
class MuZeroSettings(FamilySettings):
    dirichlet_alpha: float = setting(0.25, "Concentration of the root's noise.", above=0)
    dirichlet_fraction: float = setting(0.25, "Share of that noise in the root's prior.", at_least=0, at_most=1)
    temperatures: tuple[float, ...] = setting((1.0, 0.5, 0.25), "Of the visit counts, in training.", at_least=0)
    temperature_updates: tuple[int, ...] = setting((500_000, 750_000), "When the next one starts.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.temperatures) != len(self.temperature_updates) + 1:
            raise UsageError("temperatures must have one more entry than temperature_updates.")
        if list(self.temperature_updates) != sorted(self.temperature_updates):
            raise UsageError(f"temperature_updates must rise, not {self.temperature_updates}.")


@dataclasses.dataclass(frozen=True)
class ReanalyzeSettings(MuZeroSettings):
    reanalyze: float = setting(0.8, "Share of each batch that is searched again.", at_least=0, at_most=1)
    td_steps: int = setting(5, "Rewards in a value target, before the bootstrap.", at_least=1)
    value_weight: float = setting(0.25, "Weight of the value loss.", at_least=0)


@dataclasses.dataclass(frozen=True)
class GumbelSettings(FamilySettings):
    simulations: int = setting(16, "Leaves evaluated in each search.", at_least=1, at_most=30_000)
    considered_actions: int = setting(16, "Root actions sampled without replacement.", at_least=1)
    value_scale: float = setting(0.1, "c_scale: 0.1 for Atari and 1 for board games in the paper.", above=0)
    batch_rounds: bool = setting(True, "One model call for each round of sequential halving.")
    reanalyze: float = setting(0.0, "Share of each batch that is searched again.", at_least=0, at_most=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_rounds and self.engine == "mctx":
            raise UsageError("engine mctx searches one leaf at a time: also set batch_rounds to false.")
