"""Presets of the MuZero family. They are planax's own, sized for one machine, and follow no paper's table."""

from typing import Any

from .preset import Preset

TWO_PLAYER_GAMES = (
    "animal_shogi",
    "chess",
    "connect_four",
    "gardner_chess",
    "go_",
    "hex",
    "kuhn_poker",
    "othello",
    "shogi",
    "tic_tac_toe",
)

CARTPOLE = Preset(
    "cartpole",
    "A small network that solves CartPole on two cores.",
    steps=150_000,
    values={
        "agent.support": 20,
        "agent.td_steps": 50,
        "agent.learning_rate": 3e-3,
        "agent.decay_updates": 6000,
        "agent.decay_floor": 0.03,
        "replay.capacity": 50_000,
    },
    default_for=("cartpole", "envpool/CartPole"),
)
CATCH = Preset(
    "catch",
    "A small network that solves Catch on two cores.",
    steps=60_000,
    values={"agent.support": 2, "agent.learning_rate": 3e-3, "replay.capacity": 10_000},
    default_for=("catch", "envpool/Catch"),
)
ATARI = Preset(
    "atari",
    "A small residual network on four grey frames, for one accelerator. Nobody has run it to its end.",
    steps=5_000_000,
    values={
        "env.life_loss": True,
        "env.clip_rewards": True,
        "agent.history": 4,
        "agent.support": 15,
        "agent.discount": 0.99,
        "agent.batch_size": 256,
        "loop.envs": 64,
        "loop.replay_ratio": 4.0,
        "loop.warmup": 10_000,
        "loop.eval_episodes": 8,
        "replay.capacity": 500_000,
    },
    default_for=("atari/",),
    only_for="atari/",
)
BOARD = Preset(
    "board",
    "Self-play for small two-player games. Run only on tic-tac-toe, and not with Reanalyze.",
    steps=300_000,
    values={
        "agent.discount": 1.0,
        "agent.support": 1,
        "agent.network": "mlp",
        "agent.width": 128,
        "agent.priority_exponent": 0.0,
        "loop.envs": 64,
    },
    default_for=tuple(f"pgx/{game}" for game in TWO_PLAYER_GAMES),
)
GENERAL = Preset(
    "general",
    "A small network for any other environment. Nobody has run it as it stands.",
    steps=200_000,
    values={
        "agent.td_steps": 30,
        "agent.learning_rate": 3e-3,
        "agent.decay_updates": 12_000,
        "agent.decay_floor": 0.1,
        "replay.capacity": 50_000,
    },
    default_for=("",),
)


def _cooling(updates: int) -> dict[str, Any]:
    """The paper's temperature schedule, scaled to a run of this many updates."""
    return {"agent.temperature_updates": (updates // 2, updates * 3 // 4)}


_MUZERO = (
    CARTPOLE.but(_cooling(6000)),
    CATCH.but(_cooling(1200)),
    ATARI.but({"agent.simulations": 50, **_cooling(80_000)}),
    BOARD.but(_cooling(18_000)),
    GENERAL.but(_cooling(12_000)),
)
# Every position of a batch costs five searches, so batches are smaller.
_REANALYZING = {"agent.batch_size": 64, "loop.replay_ratio": 4.0, "agent.priority_exponent": 0.0}
_REANALYZING_ATARI = {"loop.replay_ratio": 2.0, **_cooling(40_000)}

PRESETS = {
    "muzero": _MUZERO,
    "muzero_reanalyze": tuple(
        preset.but(_REANALYZING_ATARI if preset.name == "atari" else _REANALYZING) for preset in _MUZERO
    ),
    "gumbel_muzero": (
        CARTPOLE.but({"agent.td_steps": 30, "agent.priority_exponent": 0.0}),
        CATCH,
        ATARI,
        BOARD.but({"agent.value_scale": 0.03}),  # a sharper target narrows self-play to a few games
        GENERAL.but({"agent.priority_exponent": 0.0}),
    ),
}
