"""What `--agent.FIELD` sets for the MuZero family. Presets choose the values for an environment."""

import dataclasses
from typing import Literal

from ...envs.errors import UsageError
from ...envs.settings import Settings, redefault, setting


@dataclasses.dataclass(frozen=True)
class FamilySettings(Settings):
    simulations: int = setting(25, "Leaves evaluated in each search.", at_least=1, at_most=30_000)
    engine: Literal["auto", "mctx", "loop_free"] = setting("auto", "The search engine.")
    opening_moves: int | None = setting(None, "Training samples this many moves of a game by visits.", at_least=0)

    network: Literal["auto", "mlp", "conv"] = setting("auto", "auto is conv when there is an image or a board.")
    width: int = setting(64, "Units or channels of the hidden state.", at_least=2)
    blocks: int = setting(1, "Residual blocks in the representation, and in the dynamics.", at_least=0, at_most=256)
    downsample_blocks: tuple[int, ...] = setting(
        (0, 1, 1), "Blocks at 1/2, 1/4 and 1/8 of a frame.", at_least=0, at_most=256
    )
    head_width: int = setting(64, "Hidden units of the policy, value and reward heads.", at_least=1)
    support: int | None = setting(300, "Values use the bins −support…support, after h. none is a tanh.", at_least=1)
    history: int = setting(1, "Observations stacked as input.", at_least=1, at_most=1024)
    action_history: int = setting(0, "Past actions given as input.", at_least=0, at_most=1024)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "auto is bfloat16 on accelerators.")

    discount: float = setting(0.997, "Gamma.", at_least=0, at_most=1)
    unroll: int = setting(5, "Model steps trained from each position.", at_least=1, at_most=1024)
    td_steps: int = setting(10, "Rewards in a value target, before the bootstrap.", at_least=1, at_most=2**16)
    value_weight: float = setting(1.0, "Weight of the value loss.", at_least=0)
    root_weight: float = setting(1.0, "Weight of the root's losses. Each later step has 1 / unroll.", at_least=0)
    target_period: int = setting(100, "Updates between copies to the target network.", at_least=1)

    batch_size: int = setting(128, "Positions in an update, over all devices.", at_least=1)
    priority_exponent: float = setting(1.0, "Alpha of prioritised replay. 0 is uniform.", at_least=0)
    importance_exponent: float = setting(1.0, "Beta of the importance weights.", at_least=0, at_most=1)
    importance_updates: int | None = setting(None, "Updates over which beta rises to 1.", at_least=1)
    priorities: Literal["search", "network"] = setting("search", "Whose value error is the priority.")

    optimizer: Literal["adam", "sgd"] = setting("adam", "AdamW, or SGD with momentum 0.9 and L2.")
    learning_rate: float = setting(1e-3, "At the first update.", above=0)
    warmup_updates: int = setting(0, "Updates over which the rate first rises from 0.", at_least=0)
    decay_at: tuple[int, ...] = setting((), "Updates at which it drops tenfold, in place of the decay.", at_least=1)
    decay_updates: int = setting(350_000, "Updates over which the rate falls tenfold.", at_least=1)
    decay_floor: float = setting(0.0, "The fraction of the rate at which the decay stops.", at_least=0, at_most=1)
    weight_decay: float = setting(1e-4, "Weight decay.", at_least=0)
    max_grad_norm: float | None = setting(5.0, "Gradients are clipped to this norm.", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.downsample_blocks) != 3:
            raise UsageError(f"downsample_blocks must be three numbers, not {self.downsample_blocks}.")
        if self.importance_updates and not self.importance_exponent:
            raise UsageError("importance_exponent must be above 0 to rise over importance_updates.")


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
    td_steps: int = redefault(FamilySettings, "td_steps", 5)
    value_weight: float = redefault(FamilySettings, "value_weight", 0.25)


@dataclasses.dataclass(frozen=True)
class GumbelSettings(FamilySettings):
    simulations: int = redefault(FamilySettings, "simulations", 16)
    considered_actions: int = setting(16, "Root actions sampled without replacement.", at_least=1, at_most=2**16)
    value_scale: float = setting(0.1, "c_scale: 0.1 for Atari and 1 for board games in the paper.", above=0)
    batch_rounds: bool = setting(True, "One model call for each round of sequential halving.")
    reanalyze: float = redefault(ReanalyzeSettings, "reanalyze", 0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_rounds and self.engine == "mctx" and getattr(self, "search", "gumbel") == "gumbel":
            raise UsageError("engine mctx searches one leaf at a time: also set batch_rounds to false.")


@dataclasses.dataclass(frozen=True)
class EitherSettings(GumbelSettings, MuZeroSettings):
    search: Literal["puct", "gumbel"] = setting("puct", "The search. Each ignores the other's settings.")
    simulations: int = redefault(FamilySettings, "simulations", 25)


@dataclasses.dataclass(frozen=True)
class SampledSettings(EitherSettings):
    samples: int | None = setting(
        20, "Actions drawn at each node. none is all, or 16 if continuous.", at_least=1, at_most=2**16
    )
    wide_samples: float = setting(0.25, "Share of the root's that explore, in training.", at_least=0, at_most=1)
    action_bins: int | None = setting(7, "Values of each continuous dimension. none is a Normal.", at_least=2)
    td_steps: int = redefault(FamilySettings, "td_steps", 5)


@dataclasses.dataclass(frozen=True)
class StochasticSettings(SampledSettings):
    codes: int = setting(32, "Chance outcomes that the model can tell apart.", at_least=1)
    commitment_weight: float = setting(1.0, "Pulls the encoder's output towards its code.", at_least=0)
    trace_decay: float = setting(0.5, "Lambda of the value targets.", at_least=0, at_most=1)
    samples: int | None = redefault(SampledSettings, "samples", None)
    td_steps: int = redefault(FamilySettings, "td_steps", 10)


@dataclasses.dataclass(frozen=True)
class _Efficient(Settings):
    consistency_weight: float = setting(2.0, "Weight of the consistency loss.", at_least=0)
    projection_width: int = setting(64, "Units of its projector.", at_least=1)
    prefix_horizon: int | None = setting(5, "Steps that the value prefix sums. none predicts rewards.", at_least=1)
    prefix_width: int = setting(64, "Units of its LSTM.", at_least=1)
    priorities: Literal["search", "network"] = redefault(FamilySettings, "priorities", "network")
    reanalyze: float = redefault(ReanalyzeSettings, "reanalyze", 1.0)


@dataclasses.dataclass(frozen=True)
class EfficientSettings(_Efficient, ReanalyzeSettings):
    correction_updates: int = setting(30_000, "A return has a reward fewer for each such span of age.", at_least=1)


@dataclasses.dataclass(frozen=True)
class EfficientV2Settings(_Efficient, SampledSettings):
    search_values_after: int = setting(30_000, "Updates before search's values become targets.", at_least=0)
    search_values_age: int = setting(5_000, "Steps newer than this many updates keep n-step returns.", at_least=0)
    entropy_weight: float = setting(5e-3, "Bonus for the policy's entropy.", at_least=0)
    search: Literal["puct", "gumbel"] = redefault(EitherSettings, "search", "gumbel")
    simulations: int = redefault(FamilySettings, "simulations", 16)
    samples: int | None = redefault(SampledSettings, "samples", None)
    action_bins: int | None = redefault(SampledSettings, "action_bins", None)
    value_weight: float = redefault(FamilySettings, "value_weight", 0.5)


@dataclasses.dataclass(frozen=True)
class AlphaZeroSettings(EitherSettings):
    unroll: int = setting(0, "There is no model to train.", at_least=0, at_most=0)
    history: int = setting(1, "The simulator's observation is the whole input.", at_least=1, at_most=1)
    action_history: int = setting(0, "Likewise.", at_least=0, at_most=0)
    td_steps: int = setting(128, "Games longer than this are completed by search's value.", at_least=1, at_most=2**16)
    priority_exponent: float = redefault(FamilySettings, "priority_exponent", 0.0)


@dataclasses.dataclass(frozen=True)
class AlphaGoZeroSettings(AlphaZeroSettings):
    gate_updates: int = setting(1000, "Updates between matches against the best network.", at_least=1)
    gate_games: int = setting(400, "Games in such a match.", at_least=2)
    gate_threshold: float = setting(0.55, "Share of its decided games to win.", at_least=0, at_most=1)
    gate_opening: int = setting(2, "Random moves that start its games.", at_least=0)
