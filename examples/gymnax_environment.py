"""Trains on a gymnax environment with parameters of your own, inside the compiled loop. Needs the gymnax extra."""

import gymnax

from planax.envs import from_gymnax
from planax.launch import train

if __name__ == "__main__":
    env, params = gymnax.make("CartPole-v1")
    short_episodes = from_gymnax(env, params.replace(max_steps_in_episode=100))
    train("gumbel_muzero", short_episodes, preset="cartpole", steps=40_000)
