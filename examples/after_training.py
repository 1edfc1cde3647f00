"""What can be done with a trained agent: act, film it, look into its search, export it, and learn from its data."""

import jax
import numpy as np

from planax.launch import draw_search, export, export_replay, film, load_policy, train

run = train("gumbel_muzero", "catch")  # overrides={"loop.wandb": "my-project"} would also log to Weights & Biases
observation = np.zeros((10, 5), np.float32)
observation[7, 0] = observation[9, 2] = 1  # the ball is to the left of the paddle
print("policy:", load_policy(run.directory)(observation))

film(run.directory, run.directory / "episode.gif")
draw_search(run.directory, run.directory / "tree.png")

export(run.directory, run.directory / "policy.jax")
policy = jax.export.deserialize(bytearray((run.directory / "policy.jax").read_bytes()))
state = np.zeros(policy.in_avals[0].shape, np.uint8)  # at the start of each episode
action, state = policy.call(state, observation, np.float32(0))
print("exported:", action)

export_replay(run.directory, data := run.directory / "steps.npz")
offline = {"replay.data": str(data), "loop.final_updates": 1500, "agent.reanalyze": 1.0, "agent.batch_size": 32}
print("offline:", train("gumbel_muzero", "catch", overrides=offline).mean_return)
