"""Presets of the MuZero family. They are planax's own, sized for one machine, and follow no paper's table."""

from typing import Any

from .preset import Preset

CARTPOLE = Preset(
    "cartpole",
    "A small network that solves CartPole on two cores.",
    steps=100_000,
    values={"agent.support": 20, "agent.learning_rate": 3e-3, "agent.decay_updates": 6000, "agent.decay_floor": 0.03},
    default_for=("cartpole", "envpool/CartPole"),
)
CATCH = Preset(
    "catch",
    "A small network that solves Catch on two cores.",
    steps=20_000,
    values={"agent.support": 2, "agent.learning_rate": 3e-3},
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
GENERAL = Preset("general", "A small network for any other environment.", steps=200_000, default_for=("",))


def _cooling(updates: int) -> dict[str, Any]:
    """The paper's temperature schedule, scaled to a run of this many updates."""
    return {"agent.temperature_updates": (updates // 2, updates * 3 // 4)}


_PUCT = (
    CARTPOLE.but(_cooling(6000)),
    CATCH.but(_cooling(1200)),
    ATARI.but({"agent.simulations": 50, **_cooling(80_000)}),
    GENERAL.but(_cooling(12_000)),
)

PRESETS = {"muzero": _PUCT, "muzero_reanalyze": _PUCT, "gumbel_muzero": (CARTPOLE, CATCH, ATARI, GENERAL)}
