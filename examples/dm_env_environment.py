"""Trains on a dm_env environment of your own. Each copy is given its own seed."""

import dm_env
import numpy as np
from dm_env import specs

from planax.envs import from_dm_env
from planax.launch import train


class Echo(dm_env.Environment):
    """Answer with the number that is shown, for a reward of 1."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def observation_spec(self):
        return {"shown": specs.DiscreteArray(4)}

    def action_spec(self):
        return specs.DiscreteArray(4)

    def reset(self):
        self.shown = self.random.integers(4)
        return dm_env.restart({"shown": self.shown})

    def step(self, action):
        return dm_env.termination(float(action == self.shown), {"shown": self.shown})


if __name__ == "__main__":
    train("gumbel_muzero", from_dm_env(Echo), steps=5000, overrides={"agent.support": 2, "agent.width": 16})
