"""Trains on an environment of your own, then plays it with the saved policy."""

import sys

import jax.numpy as jnp
import numpy as np
from dm_env import specs

from planax.envs import LAST, check_env, restart, transition
from planax.launch import load_policy, train


class Corridor:
    """Walk left (0) or right (1). The sixth cell pays 1, and an episode is cut off after 20 steps."""

    def observation_spec(self):
        return specs.DiscreteArray(6)

    def action_spec(self):
        return specs.DiscreteArray(2)

    def reset(self, key):
        return (jnp.int32(0), jnp.int32(0)), restart(jnp.int32(0))

    def step(self, state, key, action):
        cell, time = jnp.maximum(state[0] + 2 * action - 1, 0), state[1] + 1
        return (cell, time), transition(cell, reward=cell == 5, terminated=cell == 5, truncated=time >= 20)


if __name__ == "__main__":
    env = Corridor()
    check_env(env)
    overrides = {"agent.support": 2, "agent.discount": 0.9, "agent.width": 16}
    run = train("gumbel_muzero", env, steps=6000, out=sys.argv[1] if sys.argv[1:] else None, overrides=overrides)

    policy, (state, timestep), actions = load_policy(run.directory), env.reset(None), []
    while timestep.step_type != LAST:
        actions.append(policy(timestep))
        state, timestep = env.step(state, None, actions[-1])
    print("actions:", np.array(actions))
