"""Presets of Q-learning, Dyna-Q and linear Dyna. All keep the textbook order: one environment, one step, one update."""

from .preset import Preset, everywhere

_ONLINE = {"loop.envs": 1, "loop.chunk": 1, "loop.devices": 1}
_GENERAL = Preset(
    "general",
    "For any task with numbered states. Run on four_rooms and hanoi.",
    steps=100_000,
    values=_ONLINE | {"agent.discount": 0.99, "agent.initial_value": 1.0},
    default_for=("",),
)
_MAZE = Preset("maze", "Sutton and Barto 2018, example 8.1.", 20_000, _ONLINE, default_for=("maze",))
_CHANGING = Preset(
    "changing_maze",
    "Dyna-Q+ for Sutton and Barto's examples 8.2 and 8.3, with settings of its own.",
    steps=6000,
    values=_ONLINE | {"agent.step_size": 1.0, "agent.planning_steps": 50, "agent.bonus": 1e-3},
    default_for=("blocking_maze", "shortcut_maze"),
)
_PRIORITIZED = _MAZE.but(
    {"agent.sweeping": "prioritized", "agent.step_size": 1.0, "agent.planning_steps": 5},
    name="prioritized",
    summary="Prioritized sweeping with whole updates, for a deterministic task.",
    default_for=(),
)
_LINEAR = Preset(
    "general",
    "One-hot features, or tile coding within the observation's bounds. Run on maze and four_rooms.",
    steps=30_000,
    values=_ONLINE | {"agent.discount": 0.97},
    default_for=("",),
)
_CARTPOLE = _LINEAR.but(
    {
        "agent.discount": 0.99,
        "agent.epsilon": 0.05,
        "agent.step_size": 0.2,
        "agent.planning_steps": 1,
        "agent.tiles": 2,
        "agent.low": (-2.4, -2.0, -0.21, -2.0),
        "agent.high": (2.4, 2.0, 0.21, 2.0),
    },
    name="cartpole",
    summary="Coarse tiles. It balances for about 200 of the 500 steps.",
    steps=50_000,
    default_for=everywhere("cartpole", "CartPole"),
)
_MOUNTAIN_CAR = _LINEAR.but(
    {
        "agent.discount": 1.0,
        "agent.planning_steps": 5,
        "agent.tilings": 5,
        "agent.low": (-1.2, -0.07),
        "agent.high": (0.6, 0.07),
    },
    name="mountain_car",
    summary="After Sutton et al. 2008, with fewer tiles and planning from visited states.",
    default_for=everywhere("mountain_car", "MountainCar-"),
)

PRESETS = {
    "q_learning": (_MAZE, _GENERAL),
    "dyna_q": (
        _MAZE,
        _CHANGING,
        _PRIORITIZED,
        _GENERAL.but({"agent.model": "counts", "agent.outcomes": 16}, steps=50_000),
    ),
    "linear_dyna": (_CARTPOLE, _MOUNTAIN_CAR, _LINEAR),
}
