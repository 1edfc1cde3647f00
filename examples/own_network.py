"""A recipe of your own: Gumbel MuZero with another representation network.

From this folder, `planax train own_network:gated_muzero catch` does the same.
"""

import dataclasses

import flax.linen as nn

from planax.agents.muzero import recipes
from planax.agents.muzero.network import rescale
from planax.agents.muzero.settings import GumbelSettings
from planax.launch import train


class Gated(nn.Module):
    """From the latest observations to a hidden state, through one gated layer."""

    width: int

    @nn.compact
    def __call__(self, stack):
        frames = stack.frames["observation"]
        return rescale(nn.glu(nn.Dense(2 * self.width)(frames.reshape(len(frames), -1))))


def gated_muzero(specs, settings=GumbelSettings(support=2, learning_rate=3e-3)):
    agent = recipes.gumbel_muzero(specs, settings)
    network = agent.model.network.clone(representation=Gated(settings.width))
    return dataclasses.replace(agent, model=dataclasses.replace(agent.model, network=network))


if __name__ == "__main__":
    train(gated_muzero, "catch", steps=32_000)
