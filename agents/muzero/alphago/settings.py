"""What `--agent.FIELD` sets for AlphaGo."""

import dataclasses
from typing import Literal

from ....envs.settings import Settings, redefault, setting
from ..settings import FamilySettings


@dataclasses.dataclass(frozen=True)
class AlphaGoSettings(Settings):
    games: str | None = setting(None, "A text file of games to imitate. Default: rollout MCTS plays them.")
    teacher_rollouts: int = setting(100, "Rollouts for each move of that player.", at_least=1, at_most=30_000)
    supervised_updates: int = setting(2000, "Updates of the supervised and the rollout policy.", at_least=1)
    reinforce_updates: int = setting(2000, "Updates by policy gradient. The value network gets the rest.", at_least=1)
    snapshots: int = setting(8, "Past policies that the policy gradient plays against.", at_least=1, at_most=1024)
    longest_game: int = setting(42, "Moves within which a game must end to be learned from.", at_least=1, at_most=2**16)

    simulations: int = redefault(FamilySettings, "simulations", 100)
    engine: Literal["auto", "mctx", "loop_free"] = redefault(FamilySettings, "engine", "auto")
    exploration: float = setting(2.5, "c_puct, for Q in [0, 1].", at_least=0)
    prior_temperature: float = setting(0.67, "Of the supervised policy, as search's prior.", above=0)
    rollout_share: float = setting(0.5, "Weight of a rollout in a leaf's value.", at_least=0, at_most=1)

    network: Literal["auto", "mlp", "conv"] = redefault(FamilySettings, "network", "auto")
    width: int = redefault(FamilySettings, "width", 64)
    blocks: int = setting(1, "Residual blocks in each network.", at_least=0, at_most=256)
    precision: Literal["auto", "float32", "bfloat16"] = redefault(FamilySettings, "precision", "auto")
    batch_size: int = redefault(FamilySettings, "batch_size", 128)
    learning_rate: float = setting(1e-3, "Of Adam, for all but the policy gradient.", above=0)
    reinforce_rate: float = setting(1e-4, "Of Adam, for the policy gradient.", above=0)

    downsample_blocks = (0, 0, 0)  # boards are never reduced
