"""One dm_control task as a worker steps and renders it. `dmc_pixels.py` has the pool."""

import importlib

import numpy as np
from dm_env import specs

from ..protocols import Specs


class RenderedTask:
    def __init__(self, task: str, size: int, action_repeat: int, seed: int) -> None:
        suite = importlib.import_module("dm_control.suite")
        domain, name = next(pair for pair in suite.ALL_TASKS if "_".join(pair).lower() == task)
        self._env = suite.load(domain, name, task_kwargs={"random": seed})
        self._view = size, size, 2 if domain == "quadruped" else 0  # the benchmark's camera
        self._render()  # fails here if there is no GL driver
        bounds = self._env.action_spec()
        action = specs.BoundedArray(bounds.shape, np.float32, bounds.minimum, bounds.maximum)
        self.specs = Specs(specs.Array((size, size, 3), np.uint8), action, action_repeat)

    def reset(self) -> np.ndarray:
        self._env.reset()
        return self._render()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool]:
        timestep = self._env.step(action)
        reward = timestep.reward
        for _ in range(self.specs.action_repeat - 1):
            if not timestep.last():
                timestep = self._env.step(action)
                reward += timestep.reward
        return self._render(), reward, timestep.discount == 0, timestep.last()

    def close(self) -> None:
        self._env.close()

    def _render(self) -> np.ndarray:
        return self._env.physics.render(*self._view)
