"""What `--agent.FIELD` sets for the Dreamer family. The defaults are the authors'; presets shrink them for a CPU."""

import dataclasses
from typing import Literal

from ...envs.errors import UsageError
from ...envs.settings import Settings, redefault, setting

WIDTHS = {"200k": 32, "1m": 64, "12m": 256, "25m": 384, "50m": 512, "100m": 768, "200m": 1024, "400m": 1536}


@dataclasses.dataclass(frozen=True)
class FamilySettings(Settings):
    batch_size: int = setting(16, "Sequences in an update, over all devices.", at_least=1)
    batch_length: int = setting(64, "Steps in a sequence.", at_least=2, at_most=2**16)
    horizon: int = setting(15, "Steps of imagination, or of a plan.", at_least=1, at_most=1024)
    discount: float = setting(1 - 1 / 333, "Gamma.", at_least=0, at_most=1)
    free_nats: float = setting(1.0, "The KL is not trained below this.", at_least=0)
    reconstruction_weight: float = setting(1.0, "Weight of the observations' likelihood.", above=0)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "auto is bfloat16 on accelerators.")


@dataclasses.dataclass(frozen=True)
class V3Settings(FamilySettings):
    size: Literal["200k", "1m", "12m", "25m", "50m", "100m", "200m", "400m"] = setting("200m", "The model's size.")
    channels: int | None = setting(
        None, "Base channels of the convolutions, an even number. Default: by size.", at_least=2
    )
    return_lambda: float = setting(0.95, "Lambda of the returns.", at_least=0, at_most=1)
    entropy: float = setting(3e-4, "Weight of the actor's entropy.", at_least=0)
    representation_weight: float = setting(0.1, "Weight of the KL term that trains the posterior.", at_least=0)
    replay_critic_weight: float = setting(0.3, "Weight of the critic's loss on replayed states.", at_least=0)
    slow_critic_rate: float = setting(0.02, "How far the slow critic moves per update.", above=0, at_most=1)
    learning_rate: float = setting(4e-5, "Of LaProp, for all parameters.", above=0)
    warmup_updates: int = setting(1000, "Updates over which the rate rises from 0.", at_least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.channels or 0) % 2:
            raise UsageError(f"channels must be even, not {self.channels}.")


@dataclasses.dataclass(frozen=True)
class EarlySettings(FamilySettings):
    """What PlaNet and the first two Dreamers share. The defaults are the first Dreamer's."""

    batch_size: int = redefault(FamilySettings, "batch_size", 50)
    batch_length: int = redefault(FamilySettings, "batch_length", 50)
    discount: float = redefault(FamilySettings, "discount", 0.99)
    free_nats: float = redefault(FamilySettings, "free_nats", 3.0)
    deter: int = setting(200, "Size of the recurrent state, and of the layers around it.", at_least=1)
    stoch: int = setting(30, "Latent variables.", at_least=1)
    width: int = setting(400, "Units in the hidden layers of heads.", at_least=1)
    channels: int = setting(32, "Base channels of the convolutions.", at_least=1)
    kl_weight: float = setting(1.0, "Weight of the KL.", above=0)
    reward_weight: float = setting(1.0, "Weight of the reward's likelihood.", above=0)
    continue_weight: float = setting(0.0, "Weight of the continue head. 0 leaves it out.", at_least=0)
    reward_scale: float = setting(1.0, "Heads predict rewards and values times this.", above=0)
    exploration: float = setting(0.3, "Action noise in training: a deviation, or a chance.", at_least=0, at_most=1)
    learning_rate: float = setting(6e-4, "Of the world model.", above=0)


@dataclasses.dataclass(frozen=True)
class V1Settings(EarlySettings):
    return_lambda: float = setting(0.95, "Lambda of the returns.", at_least=0, at_most=1)
    entropy: float = setting(0.0, "Weight of the actor's entropy.", at_least=0)
    actor_rate: float = setting(8e-5, "The actor's learning rate.", above=0)
    critic_rate: float = setting(8e-5, "The critic's learning rate.", above=0)


@dataclasses.dataclass(frozen=True)
class V2Settings(V1Settings):
    batch_size: int = redefault(FamilySettings, "batch_size", 16)
    free_nats: float = redefault(FamilySettings, "free_nats", 1.0)
    stoch: int = redefault(EarlySettings, "stoch", 32)
    classes: int = setting(32, "Classes of each latent variable.", at_least=2, at_most=256)
    channels: int = redefault(EarlySettings, "channels", 48)
    layers: int = setting(4, "Hidden layers of heads.", at_least=1, at_most=256)
    kl_balance: float = setting(0.8, "The share of the KL that trains the prior.", at_least=0, at_most=1)
    exploration: float = redefault(EarlySettings, "exploration", 0.0)
    entropy: float = redefault(V1Settings, "entropy", 1e-4)
    target_period: int = setting(100, "Updates between copies to the target critic.", at_least=1)
    learning_rate: float = redefault(EarlySettings, "learning_rate", 3e-4)


@dataclasses.dataclass(frozen=True)
class PlanetSettings(EarlySettings):
    horizon: int = setting(12, "Steps of a plan.", at_least=1, at_most=1024)
    discount: float = redefault(FamilySettings, "discount", 1.0)
    width: int = redefault(EarlySettings, "width", 300)
    reward_weight: float = redefault(EarlySettings, "reward_weight", 10.0)
    learning_rate: float = redefault(EarlySettings, "learning_rate", 1e-3)
    candidates: int = setting(1000, "Action sequences in each iteration of planning.", at_least=1)
    iterations: int = setting(10, "Iterations of planning.", at_least=1)
    elites: int = setting(100, "The best sequences, to which each iteration refits.", at_least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.elites > self.candidates:
            raise UsageError(f"elites must be at most the {self.candidates} candidates, not {self.elites}.")
