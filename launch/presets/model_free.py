"""Presets of R2D2 and DQN."""

from .preset import UNFINISHED, UNTRIED, Preset, everywhere

_SMALL = Preset(
    "general",
    f"A small network for any other environment. {UNTRIED}",
    steps=300_000,
    values={
        "agent.width": 64,
        "agent.discount": 0.99,
        "agent.td_steps": 5,
        "agent.target_period": 100,
        "agent.learning_rate": 2e-3,
        "agent.decay_updates": 8000,
        "agent.adam_epsilon": 1e-5,
        "agent.eval_epsilon": 0.0,
    },
    default_for=("",),
)
_R2D2 = _SMALL.but({"agent.sequence": 8, "agent.burn_in": 4, "agent.batch_size": 32})
_DQN = _SMALL.but(
    {
        "agent.batch_size": 128,
        "agent.epsilon": 0.05,
        "agent.epsilon_updates": 3000,
        "agent.learning_rate": 1e-3,
        "agent.decay_updates": 30_000,
        "agent.target_period": 200,
        "loop.replay_ratio": 16.0,
    }
)
_CARTPOLE = {
    "name": "cartpole",
    "summary": "A small network that solves CartPole on two cores.",
    "default_for": everywhere("cartpole", "CartPole"),
}
_ATARI = {"default_for": ("atari/",), "only_for": "atari/"}

PRESETS = {
    "r2d2": (
        _R2D2.but({}, **_CARTPOLE),
        Preset(
            "atari",
            f"Kapturowski et al. 2019 (ICLR), from memory, for 200M frames and not 37.5B. {UNFINISHED}",
            steps=50_000_000,
            values={
                "env.full_actions": True,
                "agent.history": 4,
                "loop.envs": 256,
                "loop.groups": 2,
                "loop.chunk": 16,
                "loop.replay_ratio": 1.0,
                "loop.warmup": 50_000,
                "replay.capacity": 4_000_000,
            },
            **_ATARI,
        ),
        _R2D2,
    ),
    "dqn": (
        _DQN.but({"agent.td_steps": 10, "replay.capacity": 300_000}, **_CARTPOLE),
        Preset(
            "atari",
            f"Mnih et al. 2015 (Nature), from memory, with Adam and 16 environments. {UNFINISHED}",
            steps=50_000_000,
            values={
                "env.life_loss": True,
                "env.clip_rewards": True,
                "agent.history": 4,
                "loop.warmup": 50_000,
                "replay.capacity": 1_000_000,
            },
            **_ATARI,
        ),
        _DQN,
    ),
}
