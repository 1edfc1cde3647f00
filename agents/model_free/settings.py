"""What `--agent.FIELD` sets for R2D2 and DQN. The defaults are the papers' for Atari."""

import dataclasses
from typing import Literal

from ...envs.settings import Settings, redefault, setting


@dataclasses.dataclass(frozen=True)
class QSettings(Settings):
    width: int = setting(512, "Units of each dense layer, and of the LSTM.", at_least=1)
    history: int = setting(1, "Observations stacked as input.", at_least=1, at_most=1024)
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "auto is bfloat16 on accelerators.")
    discount: float = setting(0.997, "Gamma.", at_least=0, at_most=1)
    td_steps: int = setting(5, "Rewards in a target, before the bootstrap.", at_least=1, at_most=100)
    target_period: int = setting(2500, "Updates between copies to the target network.", at_least=1)
    batch_size: int = setting(64, "Sequences in an update, over all devices.", at_least=1)
    learning_rate: float = setting(1e-4, "Of Adam, at the first update.", above=0)
    decay_updates: int | None = setting(None, "Updates over which the rate falls tenfold, and no further.", at_least=1)
    adam_epsilon: float = setting(1e-3, "Of Adam.", above=0)
    max_grad_norm: float = setting(40.0, "Gradients are clipped to this norm.", above=0)
    eval_epsilon: float = setting(0.001, "Chance of a random action in evaluation.", at_least=0, at_most=1)


@dataclasses.dataclass(frozen=True)
class R2D2Settings(QSettings):
    sequence: int = setting(80, "Steps of a sequence that are trained on.", at_least=1, at_most=2**16)
    burn_in: int = setting(40, "Steps before those that only renew the stored state.", at_least=0, at_most=2**16)
    epsilon: float = setting(0.4, "Of the actor that explores most.", at_least=0, at_most=1)
    epsilon_spread: float = setting(7.0, "The others raise it to powers of up to 1 + this.", at_least=0)
    priority_exponent: float = setting(0.9, "Alpha of prioritised replay.", at_least=0)
    importance_exponent: float = setting(0.6, "Beta of the importance weights.", at_least=0, at_most=1)


@dataclasses.dataclass(frozen=True)
class DqnSettings(QSettings):
    epsilon: float = setting(0.1, "Chance of a random action, once it has fallen from 1.", at_least=0, at_most=1)
    epsilon_updates: int = setting(250_000, "Updates over which it falls.", at_least=1)
    discount: float = redefault(QSettings, "discount", 0.99)
    td_steps: int = redefault(QSettings, "td_steps", 1)
    batch_size: int = setting(32, "Transitions in an update, over all devices.", at_least=1)
    adam_epsilon: float = redefault(QSettings, "adam_epsilon", 1.5e-4)
    eval_epsilon: float = redefault(QSettings, "eval_epsilon", 0.05)
