"""Presets of the agents that learn a model. Those made here are planax's own, sized for one machine."""

from typing import Any

from . import muzero_papers as papers
from .preset import UNFINISHED, UNTRIED, Preset, everywhere

_GAMES = "animal_shogi chess connect_four gardner_chess go_ hex kuhn_poker othello shogi tic_tac_toe"
TWO_PLAYER_GAMES = tuple(f"pgx/{game}" for game in _GAMES.split())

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
        "replay.capacity": 150_000,  # with less, it forgets how it fell, and the cart drifts off again
    },
    default_for=everywhere("cartpole", "CartPole"),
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
    f"A small residual network on four grey frames, for one accelerator. {UNFINISHED}",
    steps=5_000_000,
    values={
        "env.life_loss": True,
        "env.clip_rewards": True,
        "agent.history": 4,
        "agent.support": 15,
        "agent.discount": 0.99,
        "agent.batch_size": 256,
        "loop.envs": 64,
        "loop.groups": 2,
        "loop.chunk": 16,
        "loop.replay_ratio": 4.0,
        "loop.warmup": 10_000,
        "loop.eval_episodes": 8,
        "replay.capacity": 500_000,
    },
    default_for=("atari/",),
    only_for="atari/",
)
GAMBLE = CATCH.but(
    {"agent.td_steps": 2, "agent.unroll": 2, "agent.discount": 1.0, "agent.width": 32, "agent.priority_exponent": 0.0},
    name="gamble",
    summary="A tiny network for the small game of chance.",
    steps=30_000,
    default_for=("gamble",),
)
TILES = Preset(
    "2048",
    "A small network that beats random play at 2048, on two cores.",
    steps=200_000,
    values={
        "agent.network": "mlp",
        "agent.support": 60,
        "agent.discount": 0.99,
        "agent.unroll": 3,
        "agent.priority_exponent": 0.0,
        "agent.learning_rate": 2e-3,
        "agent.temperature_updates": (1000, 2000),
        "loop.envs": 64,
        "loop.replay_ratio": 4.0,
        "loop.eval_episodes": 128,
    },
    default_for=("pgx/2048",),
)
PENDULUM = Preset(
    "pendulum",
    "A small network that swings the pendulum up on two cores.",
    steps=60_000,
    values={
        "agent.support": 25,
        "agent.discount": 0.97,
        "agent.unroll": 3,
        "agent.priority_exponent": 0.0,
        "agent.learning_rate": 3e-3,
        "agent.decay_updates": 8000,
        "agent.target_period": 50,
        "loop.replay_ratio": 16.0,
        "replay.capacity": 20_000,
    },
    default_for=everywhere("pendulum", "Pendulum"),
)
BOARD = Preset(
    "board",
    f"Self-play for small two-player games. {UNTRIED}",
    steps=300_000,
    values={
        "agent.discount": 1.0,
        "agent.support": 1,
        "agent.network": "mlp",
        "agent.width": 128,
        "agent.priority_exponent": 0.0,
        "loop.envs": 64,
    },
    default_for=TWO_PLAYER_GAMES,
)
GENERAL = Preset(
    "general",
    f"A small network for any other environment. {UNTRIED}",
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


_CARTPOLE, _CATCH, _GAMBLE = CARTPOLE.but(_cooling(6000)), CATCH.but(_cooling(1200)), GAMBLE.but(_cooling(1800))
_ATARI = ATARI.but({"agent.simulations": 50, **_cooling(80_000)})
_BOARD, _GENERAL = BOARD.but(_cooling(18_000)), GENERAL.but(_cooling(12_000))
# Every position of a batch costs five searches, so batches are smaller.
_REANALYZING = {"agent.batch_size": 64, "loop.replay_ratio": 4.0, "agent.priority_exponent": 0.0}

_EFFICIENT = {"agent.batch_size": 32, "agent.unroll": 3, "loop.replay_ratio": 8.0, "agent.priority_exponent": 0.0}
_SEARCH_VALUES = {"agent.search_values_after": 3000, "agent.search_values_age": 1000}
_NO_PREFIX = {"agent.prefix_horizon": None}
_GUMBEL_BOARD = BOARD.but(
    {
        "agent.value_scale": 0.03,  # a sharper target narrows self-play to a few games
        "agent.batch_rounds": False,  # some game nearly always has too few legal moves, so rounds only cost compiling
    }
)

PRESETS = {
    "muzero": (
        *(_CARTPOLE, _CATCH, _GAMBLE, TILES, _ATARI),
        _BOARD.but({}, summary="Self-play for small two-player games. Run only on tic-tac-toe."),
        _GENERAL,
        papers.MUZERO_ATARI,
        *papers.MUZERO_BOARDS,
    ),
    "muzero_reanalyze": (
        _CARTPOLE.but(_REANALYZING),
        _CATCH.but(_REANALYZING | {"agent.value_weight": 1.0, "agent.td_steps": 2, "agent.target_period": 25}),
        _GAMBLE.but(_REANALYZING, summary=f"{GAMBLE.summary} {UNTRIED}"),
        TILES.but(_REANALYZING, summary=f"A small network for 2048. {UNTRIED}"),
        _ATARI.but({"loop.replay_ratio": 2.0, **_cooling(40_000)}),
        _BOARD.but(_REANALYZING),
        _GENERAL.but(_REANALYZING),
        papers.REANALYZE_ATARI,
    ),
    "gumbel_muzero": (
        CARTPOLE.but({"agent.td_steps": 30, "agent.priority_exponent": 0.0}),
        CATCH,
        ATARI,
        _GUMBEL_BOARD.but(
            {"agent.opening_moves": 4, "agent.simulations": 32},
            name="tic_tac_toe",
            summary="A small network that mostly learns never to lose, on two cores.",
            default_for=("pgx/tic_tac_toe",),
        ),
        _GUMBEL_BOARD,
        GENERAL.but({"agent.priority_exponent": 0.0}),
    ),
    "sampled_muzero": (PENDULUM.but(_cooling(7000), steps=80_000), papers.SAMPLED_DMC, _ATARI, _BOARD, _GENERAL),
    "stochastic_muzero": (_GAMBLE, TILES, _ATARI, _BOARD, _GENERAL, papers.STOCHASTIC_2048),
    "efficientzero": (
        _CARTPOLE.but(_EFFICIENT | {"agent.td_steps": 20}, steps=30_000),
        papers.EFFICIENTZERO_ATARI,
        _BOARD.but(_EFFICIENT | _NO_PREFIX, steps=100_000),
        _GENERAL.but(_EFFICIENT, steps=50_000),
    ),
    "efficientzero_v2": (
        PENDULUM.but(_EFFICIENT | _SEARCH_VALUES | _NO_PREFIX | {"agent.samples": 8}, steps=40_000),
        *papers.EFFICIENTZERO_V2,
        _GUMBEL_BOARD.but(_EFFICIENT | _SEARCH_VALUES | _NO_PREFIX, steps=100_000),
        GENERAL.but(_EFFICIENT | _SEARCH_VALUES, steps=50_000),
    ),
}
