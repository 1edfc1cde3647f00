"""The DeepMind Control Suite from state, through envpool."""

import re
from typing import Any

import numpy as np

from .envpool import EnvPool, match_name, tasks_of
from .settings import DmcSettings

# envpool gives each task every field of its domain. These are the ones that dm_control's task lacks.
EXTRA_FIELDS = {
    r"dog_(stand|walk|trot|run)": ("ball_state", "target_position"),
    r"finger_spin": ("target_position", "dist_to_target"),
    r"fish_upright": ("target",),
    r"humanoid_(stand|walk|run)": ("position",),
    r"humanoid_run_pure_state": ("joint_angles", "head_height", "extremities", "torso_vertical", "com_velocity"),
    r"quadruped_(walk|run)": ("origin", "rangefinder", "ball_state", "target_position"),
    r"quadruped_escape": ("ball_state", "target_position"),
    r"quadruped_fetch": ("origin", "rangefinder"),
}


def tasks() -> dict[str, str]:
    """envpool's task id for each task's name, such as `WalkerWalk-v1` for `walker_walk`."""
    word_start = r"(?<=[a-z])(?=[A-Z])|(?<=CMU)"
    ids = tasks_of("envpool.mujoco.dmc")
    return {re.sub(word_start, "_", task.removesuffix("-v1")).lower(): task for task in ids}


def task_name(family: str, name: str) -> str:
    """The name in `tasks()` that `name` spells. Papers shorten `ball_in_cup` to `cup`."""
    return match_name(family, re.sub(r"(?i)^cup", "ball_in_cup", name), tasks())


class Dmc(EnvPool):
    """The action repeat is ours, because envpool's `frame_skip` counts physics substeps."""

    def __init__(self, task: str, seeds: np.ndarray, settings: DmcSettings) -> None:
        task = task_name("dmc", task)
        self._extra = next((keys for tasks, keys in EXTRA_FIELDS.items() if re.fullmatch(tasks, task)), ())
        super().__init__(tasks()[task], seeds, settings.action_repeat)

    def _select(self, observation: Any) -> Any:
        return {key: value for key, value in observation.items() if key not in self._extra}
