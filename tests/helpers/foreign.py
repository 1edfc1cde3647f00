"""Environments written for other libraries. Workers import this, so it imports no JAX."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import dm_env
import gymnasium
import numpy as np
from dm_env import specs
from gymnasium import spaces

LIMIT = 5  # as in `counting.py`


def see(count):
    return {"inner": {"count": [float(count)]}, "action_mask": [1, count % 2, 1]}


class Counting(gymnasium.Env):
    """The counting task, with actions from -1 and a mask that allows the second at odd counts."""

    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, mask_in=None):
        self.mask_in = mask_in
        mask = {"action_mask": spaces.MultiBinary(3)} if mask_in == "observation" else {}
        self.observation_space = spaces.Dict(inner=spaces.Dict(count=spaces.Box(0, 9, (1,), np.float64)), **mask)

    def reset(self, seed=None, options=None):
        self.count = 0
        return see(0), see(0) if self.mask_in == "info" else {}

    def step(self, action):
        self.count += 1
        info = see(self.count) if self.mask_in == "info" and action != 1 else {}
        return see(self.count), self.count, action == 1, self.count >= LIMIT, info


class CountingWithMethod(Counting):
    def action_masks(self):
        return see(self.count)["action_mask"] if self.count < LIMIT else [0, 0, 0]


class DmCounting(dm_env.Environment):
    def __init__(self, seed=None):
        self.seed = seed

    def observation_spec(self):
        assert self.seed in (5, 6, 7)
        return {"inner": {"count": specs.Array((1,), np.float64)}, "action_mask": specs.Array((3,), np.int64)}

    def action_spec(self):
        return specs.BoundedArray((), np.int64, 1, 3)

    def reset(self):
        self.count = 0
        return dm_env.restart(see(0))

    def step(self, action):
        self.count += 1
        if action == 3:
            return dm_env.termination(self.count, see(self.count))
        kind = dm_env.truncation if self.count >= LIMIT else dm_env.transition
        return kind(self.count, see(self.count), 0.9)


class Frames(gymnasium.Env):
    FRAME = np.arange(60, dtype=np.uint8).reshape(3, 4, 5)
    action_space, observation_space = spaces.Discrete(3), spaces.Box(0, 255, FRAME.shape, np.uint8)

    def reset(self, seed=None, options=None):
        return self.FRAME, {}

    def close(self):
        Path("closed").touch()


class Faulty(Frames):
    RAISE, HANG, DIE = range(3)

    def step(self, action):
        if action == self.HANG:
            Path("stuck").touch()
            time.sleep(600)
        if action == self.DIE:
            os.kill(os.getpid(), signal.SIGKILL)
        raise KeyError("lost")


class NeverCloses(Faulty):
    def close(self):
        time.sleep(60)
        Path("closed").touch()


class WithSimulator(Faulty):
    """Starts a process of its own in each episode, and leaves the last one running."""

    simulator = None

    def reset(self, seed=None, options=None):
        if self.simulator:
            self.simulator.terminate()
            self.simulator.wait(5)
        self.simulator = subprocess.Popen(["sleep", "600"])
        return super().reset()


class Mortal(Counting):
    """Dies at its hundredth step, unless one has died before."""

    steps = 0

    def step(self, action):
        self.steps += 1
        if self.steps == 100 and not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().step(action)


class Careless(gymnasium.Env):
    """Ignores its seed, and shows the global generators and whether JAX would keep to the CPU."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 1, (3,))

    def reset(self, seed=None, options=None):
        return [np.random.random(), random.random(), os.environ["JAX_PLATFORMS"] == "cpu"], {}


class DmDice(dm_env.Environment):
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def observation_spec(self):
        return specs.BoundedArray((), np.float64, 0, 2)

    def action_spec(self):
        return specs.DiscreteArray(2)

    def reset(self):
        return dm_env.restart(self.random.random())

    def step(self, action):
        return dm_env.termination(action, action + self.random.random())


class TwoActions(Frames):
    action_space = spaces.MultiDiscrete([2, 2])


class Misshapen(Frames):
    FRAME, observation_space = 0.0, spaces.Box(0, 1, (2,))
