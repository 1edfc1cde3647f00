"""The papers' settings for the MuZero family. The manual lists how each departs from its paper."""

from typing import Any

from .preset import UNFINISHED, Preset

_MUZERO = "Schrittwieser et al. 2020 (arXiv 1911.08265v2)"
_SGD = {"agent.optimizer": "sgd", "agent.max_grad_norm": None}
_TOWERS = {"agent.width": 256, "agent.blocks": 16, "agent.head_width": 256}
_RGB = {"env.size": 96, "env.grey": False}

MUZERO_ATARI = Preset(
    "paper_atari",
    f"{_MUZERO}, for 20B frames. {UNFINISHED}",
    steps=5_000_000_000,
    values={
        **_SGD,
        **_TOWERS,
        **_RGB,
        "env.full_actions": True,
        "agent.simulations": 50,
        "agent.history": 32,
        "agent.action_history": 32,
        "agent.downsample_blocks": (2, 3, 3),
        "agent.batch_size": 1024,
        "agent.learning_rate": 0.05,
        "loop.envs": 1024,
        "loop.groups": 2,
        "loop.chunk": 16,
        "loop.replay_ratio": 0.2048,  # 1M updates in all
        "loop.warmup": 200_000,
        "loop.eval_episodes": 1000,
        "replay.capacity": 25_000_000,
    },
    only_for="atari/",
)
REANALYZE_ATARI = MUZERO_ATARI.but(
    {"loop.replay_ratio": 20.48, "loop.envs": 256},  # likewise
    steps=50_000_000,
    summary=f"{_MUZERO}, for 200M frames. {UNFINISHED}",
)

# The prefix of the game's name, the concentration of the root's noise, and the cap on its moves.
_GAMES = {"go": ("pgx/go_", 0.03, 722), "chess": ("pgx/chess", 0.3, 512), "shogi": ("pgx/shogi", 0.15, 512)}


def _board(game: str, paper: str, updates: int, values: dict[str, Any]) -> Preset:
    """The papers fix the updates and not the games. Here a position is replayed once, and 1M of them are held."""
    prefix, alpha, moves = _GAMES[game]
    shared = {
        **_SGD,
        **_TOWERS,
        "agent.simulations": 800,
        "agent.discount": 1.0,
        "agent.support": None,
        "agent.td_steps": moves,
        "agent.dirichlet_alpha": alpha,
        "agent.opening_moves": 30,
        "agent.temperatures": (1.0,),
        "agent.temperature_updates": (),
        "agent.priority_exponent": 0.0,
        "loop.envs": 256,
        "loop.replay_ratio": 1.0,
        "replay.capacity": 1_000_000,
    }
    steps = updates * values["agent.batch_size"]
    return Preset(f"paper_{game}", f"{paper}, on {game}. {UNFINISHED}", steps, shared | values, only_for=prefix)


MUZERO_BOARDS = tuple(
    _board(
        game,
        _MUZERO,
        1_000_000,
        {
            "agent.batch_size": 2048,
            "agent.learning_rate": 0.01 if game == "go" else 0.1,
            "agent.decay_updates": 400_000,
        },
    )
    for game in _GAMES
)
ALPHAZERO = tuple(
    _board(
        game,
        "Silver et al. 2018 (Science)",
        700_000,
        {
            "agent.blocks": 19,
            "agent.batch_size": 4096,
            "agent.learning_rate": 0.02 if game == "go" else 0.2,
            "agent.decay_at": (300_000, 500_000) if game == "go" else (100_000, 300_000, 500_000),
        },
    )
    for game in _GAMES
)
ALPHAGO_ZERO = _board(
    "go",
    "Silver et al. 2017 (Nature), with 20 blocks",
    700_000,
    {
        "agent.blocks": 19,
        "agent.simulations": 1600,
        "agent.batch_size": 2048,
        "agent.learning_rate": 0.01,
        "agent.decay_at": (400_000, 600_000),
    },
)

_EFFICIENT = {
    "agent.batch_size": 256,
    "agent.root_weight": 0.2,
    "agent.target_period": 200,
    "agent.projection_width": 1024,
    "loop.envs": 4,
    "loop.chunk": 1,
    "loop.replay_ratio": 256.0,  # an update for each step
    "loop.warmup": 2000,
}
_EFFICIENT_PIXELS = {
    **_EFFICIENT,
    "agent.optimizer": "sgd",
    "agent.learning_rate": 0.2,
    "agent.warmup_updates": 1000,
    "agent.head_width": 32,
    "agent.history": 4,
    "agent.downsample_blocks": (1, 2, 1),
}
_ATARI100K = Preset(
    "atari100k",
    "",
    steps=100_000,
    values={
        **_EFFICIENT_PIXELS,
        **_RGB,
        "env.life_loss": True,
        "env.clip_rewards": True,
        "env.train_frames": 12_000,
        "agent.discount": 0.997**4,
        "agent.prefix_width": 512,
        "agent.decay_at": (101_000,),
        "loop.final_updates": 22_000,  # 120,000 in all
    },
    default_for=("atari/",),
    only_for="atari/",
)
EFFICIENTZERO_ATARI = _ATARI100K.but(
    {
        "agent.simulations": 50,
        "agent.dirichlet_alpha": 0.3,
        "agent.temperature_updates": (50_000, 75_000),
        "agent.reanalyze": 0.99,
        "agent.priority_exponent": 0.6,
        "agent.importance_exponent": 0.4,
        "agent.importance_updates": 100_000,
    },
    summary=f"Ye et al. 2021, as in its authors' code at 468bb03. {UNFINISHED}",
)
_V2 = f"Wang et al. 2024, as in its authors' code at 12b9e77. {UNFINISHED}"
_V2_DMC = {
    "env.action_repeat": 2,
    "agent.simulations": 32,
    "agent.support": 25,
    "agent.prefix_horizon": None,
    "agent.search_values_after": 40_000,
    "agent.search_values_age": 20_000,
    "agent.wide_samples": 0.75,
    "loop.eval_episodes": 10,
}
EFFICIENTZERO_V2 = (
    _ATARI100K.but({"agent.considered_actions": 4, "agent.consistency_weight": 5.0}, summary=_V2),
    Preset(
        "dmc_proprio",
        _V2,
        steps=50_000,
        values={
            **_EFFICIENT,
            **_V2_DMC,
            "agent.width": 128,
            "agent.blocks": 2,
            "agent.head_width": 256,
            "agent.projection_width": 512,
            "agent.learning_rate": 3e-4,
            "agent.decay_floor": 1.0,
            "agent.discount": 0.997**2,
            "agent.entropy_weight": 5e-2,
        },
        default_for=("dmc/",),
        only_for="dmc/",
    ),
    Preset(
        "dmc_vision",
        _V2,
        steps=100_000,
        values={**_EFFICIENT_PIXELS, **_V2_DMC, "env.size": 96, "agent.discount": 0.99**2, "agent.decay_floor": 1.0},
        default_for=("dmc_pixels/",),
        only_for="dmc_pixels/",
    ),
)

SAMPLED_DMC = Preset(
    "dmc_proprio",
    f"Hubert et al. 2021 (arXiv 2104.06303v1), from state. {UNFINISHED}",
    steps=20_000_000,
    values={
        "agent.simulations": 50,
        "agent.width": 512,
        "agent.blocks": 10,
        "agent.head_width": 512,
        "agent.support": 25,
        "agent.discount": 0.99,
        "agent.batch_size": 1024,
        "agent.learning_rate": 1e-4,
        "agent.decay_updates": 1_000_000,
        "agent.weight_decay": 2e-5,
        "agent.reanalyze": 1.0,
        "loop.envs": 64,
        "loop.replay_ratio": 51.2,  # 1M updates in all
        "replay.capacity": 1_000_000,
    },
    default_for=("dmc/",),
    only_for="dmc/",
)
STOCHASTIC_2048 = Preset(
    "paper_2048",
    f"Antonoglou et al. 2022 (ICLR), for its 20M updates. {UNFINISHED}",
    steps=20_480_000_000,
    values={
        "agent.simulations": 100,
        "agent.network": "mlp",
        "agent.width": 256,
        "agent.blocks": 10,
        "agent.head_width": 256,
        "agent.support": 600,
        "agent.discount": 0.999,
        "agent.batch_size": 1024,
        "agent.learning_rate": 3e-4,
        "agent.decay_floor": 1.0,
        "agent.dirichlet_fraction": 0.1,
        "agent.temperatures": (1.0, 0.5, 0.1, 0.0),
        "agent.temperature_updates": (100_000, 200_000, 300_000),
        "loop.envs": 1024,
        "loop.replay_ratio": 1.0,
        "replay.capacity": 25_000_000,
    },
    only_for="pgx/2048",
)
