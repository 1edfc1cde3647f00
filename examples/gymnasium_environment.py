"""Trains on a Gymnasium environment of your own, with a dictionary observation and an action mask."""

import gymnasium
from gymnasium.spaces import Dict, Discrete, MultiBinary

from planax.envs import from_gymnasium
from planax.launch import train


class Coins(gymnasium.Env):
    """Pay a price of up to 9 exactly, with coins of 1, 3 and 4. Each coin costs 1."""

    action_space, observation_space = Discrete(3), Dict(owed=Discrete(10), action_mask=MultiBinary(3))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.owed = self.np_random.integers(1, 10)
        return self.observe(), {}

    def step(self, action):
        self.owed -= (1, 3, 4)[action]
        assert self.owed >= 0, "a masked action was played"
        return self.observe(), -1, self.owed == 0, False, {}

    def observe(self):
        return {"owed": self.owed, "action_mask": [coin <= self.owed for coin in (1, 3, 4)]}


if __name__ == "__main__":
    train("gumbel_muzero", from_gymnasium(Coins), steps=6000, overrides={"agent.support": 3, "agent.width": 16})
