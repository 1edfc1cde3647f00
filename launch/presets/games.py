"""planax's own presets for the agents that search the true simulator."""

from . import muzero_papers as papers
from .muzero import TWO_PLAYER_GAMES
from .preset import UNTRIED, Preset

_OUTCOME = {"agent.discount": 1.0, "agent.support": None, "agent.temperatures": (1.0,), "agent.temperature_updates": ()}

TIC_TAC_TOE = Preset(
    "tic_tac_toe",
    "A small network that learns never to lose, on two cores.",
    steps=150_000,
    values={
        **_OUTCOME,
        "agent.network": "mlp",
        "agent.td_steps": 9,
        "agent.simulations": 32,
        "agent.dirichlet_alpha": 1.0,
        "agent.learning_rate": 3e-3,
        "agent.decay_updates": 10_000,
        "loop.envs": 64,
    },
    default_for=("pgx/tic_tac_toe",),
)
BOARD = Preset(
    "board",
    f"Gumbel search and a small residual network, for one accelerator. {UNTRIED}",
    steps=20_000_000,
    values={
        **_OUTCOME,
        "agent.search": "gumbel",
        "agent.simulations": 32,
        "agent.batch_rounds": False,  # some game of a batch nearly always has too few legal moves
        "agent.opening_moves": 8,
        "agent.blocks": 4,
        "agent.batch_size": 2048,
        "agent.decay_updates": 40_000,
        "loop.envs": 1024,
        "loop.replay_ratio": 2.0,
        "replay.capacity": 500_000,
    },
    default_for=TWO_PLAYER_GAMES,
)
CONNECT_FOUR = BOARD.but({"agent.td_steps": 42}, name="connect_four", default_for=("pgx/connect_four",))
STAKES = BOARD.but(
    {"agent.support": 4},
    name="stakes",
    summary=f"For games that pay more than 1. In poker, search sees the hidden cards. {UNTRIED}",
    default_for=("pgx/backgammon", "pgx/kuhn_poker", "pgx/leduc_holdem"),
)
GENERAL = Preset(
    "general",
    f"A small network for one player. {UNTRIED}",
    steps=200_000,
    values={"agent.td_steps": 30, "agent.temperature_updates": (6000, 9000), "replay.capacity": 50_000},
    default_for=("",),
)

ALPHAGO = Preset(
    "board",
    f"Small networks, for games that end within agent.longest_game moves. {UNTRIED}",
    steps=5_000_000,
    values={
        "agent.longest_game": 200,
        "agent.batch_size": 256,
        "agent.supervised_updates": 4000,
        "agent.reinforce_updates": 10_000,
        "loop.envs": 256,
        "loop.replay_ratio": 2.0,
        "replay.capacity": 500_000,
    },
    default_for=("",),
)
_SMALL_ALPHAGO = {"agent.network": "mlp", "agent.batch_size": 128, "loop.envs": 64, "loop.replay_ratio": 4.0}

PRESETS = {
    "alphazero": (TIC_TAC_TOE, CONNECT_FOUR, STAKES, BOARD, GENERAL, *papers.ALPHAZERO),
    "alphago_zero": (
        TIC_TAC_TOE.but(
            {"agent.gate_updates": 500, "agent.gate_games": 200, "agent.decay_updates": 25_000, "agent.width": 128},
            summary="A small network that mostly learns never to lose, on two cores.",
            steps=400_000,
        ),
        CONNECT_FOUR,
        STAKES,
        BOARD.but({}, default_for=("",)),
        papers.ALPHAGO_ZERO,
    ),
    "alphago": (
        ALPHAGO.but(
            _SMALL_ALPHAGO
            | {"agent.longest_game": 9, "agent.supervised_updates": 1500, "agent.reinforce_updates": 3000},
            name="tic_tac_toe",
            summary="All three stages in about a minute on two cores.",
            steps=300_000,
            default_for=("pgx/tic_tac_toe",),
        ),
        ALPHAGO.but({"agent.longest_game": 42}, name="connect_four", default_for=("pgx/connect_four",)),
        ALPHAGO,
    ),
}
