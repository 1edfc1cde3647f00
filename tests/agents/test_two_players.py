"""With exact values, each searching agent plays the minimax move of a game with rewards along the way."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from helpers import tiny_agents as tiny
from helpers.muzero import KEY
from planax.agents.muzero.agent import MuZeroState
from planax.agents.muzero.alphago.agent import AlphaGoState
from planax.agents.muzero.alphago.networks import Params
from planax.agents.protocols import acted_in
from planax.envs.timesteps import restart, start, transition

# Action a leads from node n to node 2n + 1 + a. The first move 0 pays 0.3 and gives away 0.9, and 1 pays −0.1 and
# gives away 0.1. Whoever is greedy, or adds the two players' rewards, plays 0.
REWARDS = np.float32([0, 0.3, -0.1, 0.9, 0.8, 0.1, 0, 0])
VALUES = np.float32([-0.2, 0.9, 0.1, 0, 0, 0, 0, 0])


def child(node, action):
    return jnp.minimum(2 * node + 1 + action, 7)


class Game:
    def observation_spec(self):
        return {
            "node": specs.DiscreteArray(8),
            "legal_actions": specs.Array((2,), bool),
            "to_play": specs.DiscreteArray(2),
        }

    def action_spec(self):
        return specs.DiscreteArray(2)

    def reset(self, key):
        return jnp.int32(0), restart(self._observe(jnp.int32(0)))

    def step(self, state, key, action):
        node = child(state, action)
        return node, transition(self._observe(node), jnp.asarray(REWARDS)[node], node > 2)

    def _observe(self, node):
        return {"node": node, "legal_actions": jnp.ones(2, bool), "to_play": jnp.int32((node == 1) | (node == 2))}


class Exact(nn.Module):
    function: Any

    def __call__(self, *inputs):
        return self.function(*inputs)


def head(table):
    return lambda node: jnp.arctanh(jnp.asarray(table)[node])[:, None]


def level(node):
    return jnp.zeros((len(node), 2))


def node_of(stack):
    return stack.frames["node"][:, -1]


def with_exact_networks(name, agent):
    """The agent, and a state for it."""
    if name == "alphago":
        policy, value = Exact(lambda x: level(node_of(x))), Exact(lambda x: head(VALUES)(node_of(x)))
        networks = dataclasses.replace(
            agent.networks, policy_network=policy, rollout_network=policy, value_network=value
        )
        return dataclasses.replace(agent, networks=networks), AlphaGoState(Params({}, {}, {}, {}), None, None, 0)
    if name in tiny.SIMULATING:
        network = Exact(lambda stack: (level(node_of(stack)), head(VALUES)(node_of(stack))))
    else:
        parts = {"representation": node_of, "dynamics": child, "policy_head": level}
        parts |= {"value_head": head(VALUES), "reward_head": head(REWARDS)}
        if name == "stochastic_muzero":
            parts |= {"chance_dynamics": lambda node, code: node, "chance_head": level}
            parts |= {"afterstate_value_head": head(REWARDS - VALUES)}
        network = agent.model.network.clone(**{part: Exact(function) for part, function in parts.items()})
    model = dataclasses.replace(agent.model, network=network)
    return dataclasses.replace(agent, model=model), MuZeroState({}, {}, None, 0)


@pytest.mark.parametrize("name", tiny.cases(tiny.SEARCHING, ["gumbel_muzero"]))
def test_search_backs_up_both_players_rewards_and_picks_the_minimax_move(name):
    built = tiny.build(name, Game(), simulations=24, support=None, discount=1.0, prefix_horizon=None, samples=None)
    agent, state = with_exact_networks(name, built)

    @jax.jit
    def decide():
        timestep = jax.vmap(lambda key: start(acted_in(agent, Game()), key)[1])(KEY[None])
        given = agent.acting_params(state), KEY, agent.init_memory(jnp.arange(1)), timestep
        return agent.act(*given, "eval")[0][0], agent.search_tree(*given).summary().qvalues[0]

    action, qvalues = decide()
    assert action == 1
    np.testing.assert_allclose(qvalues[:2], [0.3 - 0.85, -0.1 - 0.05], atol=0.051)  # between the two replies
