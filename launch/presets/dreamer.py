"""Presets of the Dreamer family: the authors' settings, and small ones that learn on a CPU.

The authors' replay ratios count replayed steps per agent step, as `loop.replay_ratio` does.
"""

from .preset import UNFINISHED, UNTRIED, Preset

_V3_CODE = "DreamerV3 as in its authors' code at e3f0224, which is later than the 2024 paper's curves"

# They learn once 1024 windows exist, that is 1024 steps and a window's length for each environment.
_V3 = {"replay.capacity": 5_000_000, "loop.envs": 16, "loop.chunk": 4, "loop.warmup": 1024 + 16 * 64}
_V3_PAPERS = (
    Preset(
        "atari100k",
        f"{_V3_CODE}. {UNFINISHED}",
        steps=110_000,
        values=_V3
        | {
            "loop.envs": 1,
            "loop.devices": 1,
            "loop.warmup": 1024 + 64,
            "loop.replay_ratio": 256,
            "env.size": 64,
            "env.grey": False,
        },
        default_for=("atari/",),
        only_for="atari/",
    ),
    Preset(
        "atari200m",
        f"{_V3_CODE}. {UNFINISHED}",
        steps=51_000_000,
        values=_V3 | {"loop.replay_ratio": 32, "env.size": 96, "env.sticky": 0.25, "env.full_actions": True},
        only_for="atari/",
    ),
    Preset(
        "dmc_proprio",
        f"{_V3_CODE}. {UNFINISHED}",
        steps=1_100_000,
        values=_V3 | {"agent.size": "1m", "loop.replay_ratio": 1024, "loop.chunk": 1},
        default_for=("dmc/",),
    ),
    Preset(
        "dmc_vision",
        f"{_V3_CODE}. {UNFINISHED}",
        steps=1_100_000,
        values=_V3 | {"loop.replay_ratio": 256, "loop.chunk": 1},
        default_for=("dmc_pixels/",),
    ),
)


def _early_dmc(source: str, ratio: float, warmup: int, capacity: int) -> Preset:
    values = {
        "env.action_repeat": 2,
        "loop.envs": 1,
        "loop.devices": 1,
        "loop.replay_ratio": ratio,
        "loop.warmup": warmup,
    }
    summary = f"{source}, for a million control steps. {UNFINISHED}"
    return Preset("dmc_vision", summary, 500_000, values | {"replay.capacity": capacity}, ("dmc",), "dmc")


_V2_ATARI = Preset(
    "atari200m",
    f"DreamerV2 as in its authors' code at 07d906e, with the sign of the reward for its tanh. {UNFINISHED}",
    steps=50_000_000,
    values={
        "agent.deter": 600,
        "agent.kl_weight": 0.1,
        "agent.free_nats": 0,
        "agent.discount": 0.999,
        "agent.continue_weight": 5,
        "agent.learning_rate": 2e-4,
        "agent.actor_rate": 4e-5,
        "agent.critic_rate": 1e-4,
        "agent.entropy": 1e-3,
        "env.size": 64,
        "env.sticky": 0.25,
        "env.full_actions": True,
        "env.clip_rewards": True,
        "loop.envs": 1,
        "loop.devices": 1,
        "loop.replay_ratio": 50,
        "loop.warmup": 50_000,
        "replay.capacity": 2_000_000,
    },
    default_for=("atari/",),
    only_for="atari/",
)

_SMALL = Preset(
    "general",
    f"A small model for any other environment. {UNTRIED}",
    steps=50_000,
    values={
        "agent.batch_size": 8,
        "agent.batch_length": 16,
        "loop.envs": 8,
        "loop.replay_ratio": 16,
        "loop.warmup": 1000,
    },
    default_for=("",),
)
_SMALL_V3 = _SMALL.but(
    {"agent.size": "200k", "agent.horizon": 10, "agent.learning_rate": 1.5e-3, "agent.warmup_updates": 100}
)
# A few state variables give far less reconstruction error than an image does, so it gets more weight.
_SMALL_EARLY = _SMALL.but(
    {
        "agent.deter": 64,
        "agent.stoch": 8,
        "agent.width": 64,
        "agent.channels": 8,
        "agent.learning_rate": 1e-3,
        "agent.reconstruction_weight": 30,
        "agent.reward_weight": 10,
        "agent.continue_weight": 5,
    }
)
_SMALL_V1 = _SMALL_EARLY.but({"agent.actor_rate": 3e-4, "agent.critic_rate": 1e-3, "loop.warmup": 3000})
_SMALL_V2 = _SMALL_EARLY.but(
    {
        "agent.classes": 8,
        "agent.layers": 2,
        "agent.learning_rate": 3e-3,
        "agent.reconstruction_weight": 10,
        "agent.reward_weight": 1,
        "agent.actor_rate": 1e-3,
        "agent.critic_rate": 1e-3,
        "agent.entropy": 3e-3,
        "agent.target_period": 20,
    }
)
_SMALL_PLANET = _SMALL_EARLY.but(
    {
        "agent.batch_size": 16,
        "agent.horizon": 20,
        "agent.candidates": 64,
        "agent.elites": 8,
        "agent.iterations": 3,
        "agent.learning_rate": 2e-3,
        "agent.reconstruction_weight": 100,
        "agent.reward_weight": 30,
        "agent.free_nats": 1,
        "loop.replay_ratio": 256,
        "loop.warmup": 2000,
    },
    steps=20_000,
)


def _tuned(small: Preset, task: str, steps: int, values: dict[str, object]) -> Preset:
    summary = "A small model that learns it on two cores, with most seeds."
    return small.but(values, name=task, summary=summary, steps=steps, default_for=(task,))


_PENDULUM = {"agent.continue_weight": 0, "agent.reward_scale": 0.2}
_V3_CARTPOLE = {
    "agent.reconstruction_weight": 100,  # its state is so small that the KL would otherwise blur it
    "agent.discount": 0.99,
    "agent.entropy": 3e-3,
    "loop.envs": 16,
    "loop.replay_ratio": 5,
    "replay.capacity": 120_000,
}
_V3_CATCH = {
    "env.size": 32,
    "agent.batch_size": 4,
    "agent.horizon": 8,
    "agent.learning_rate": 3e-3,
    "agent.reconstruction_weight": 3,
    "agent.representation_weight": 0.01,
    "agent.entropy": 1e-2,
    "loop.replay_ratio": 12,
}

PRESETS = {
    "dreamer_v3": (
        *_V3_PAPERS,
        _tuned(_SMALL_V3, "cartpole", 120_000, _V3_CARTPOLE),
        _tuned(_SMALL_V3, "pendulum", 30_000, {"agent.discount": 0.97, "agent.learning_rate": 3e-3}),
        _tuned(_SMALL_V3, "catch", 32_000, _V3_CATCH).but({}, only_for="catch"),
        _SMALL_V3,
    ),
    "dreamer_v2": (
        _V2_ATARI,
        _early_dmc("DreamerV2 as in its authors' code at 07d906e", 160, warmup=1000, capacity=2_000_000),
        _tuned(_SMALL_V2, "catch", 20_000, {"agent.horizon": 8}),
        _SMALL_V2,
    ),
    "dreamer_v1": (
        _early_dmc("Dreamer as in its authors' code at 56d4d44", 500, warmup=2500, capacity=5_000_000),
        _tuned(_SMALL_V1, "pendulum", 24_000, _PENDULUM | {"agent.discount": 0.97, "loop.replay_ratio": 24}),
        _SMALL_V1,
    ),
    "planet": (
        _early_dmc("PlaNet as in its authors' code at c04226b, with action repeat 2", 500, 2500, 5_000_000),
        _tuned(_SMALL_PLANET, "pendulum", 10_000, _PENDULUM),
        _SMALL_PLANET,
    ),
}
