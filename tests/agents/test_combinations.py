"""Every agent either traces on an environment, or is refused when it is built."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from helpers import tiny_agents as tiny
from planax.agents.catalog import AGENTS
from planax.envs import UsageError
from planax.launch.config.run_config import new_config
from planax.launch.loop.plan import make_plan

GUMBEL = {"agent.search": "gumbel", "agent.engine": "loop_free", "agent.reanalyze": 0.5}
FRAMES = {"env.size": 36, "agent.history": 2, "agent.precision": "bfloat16"}


def plan(agent, env, overrides):
    return make_plan(new_config(agent, env, None, 1000, 0, overrides))


@pytest.mark.parametrize(
    ("agent", "env", "overrides"),
    [
        ("sampled_muzero", "pgx/tic_tac_toe", {"agent.engine": "mctx", "agent.reanalyze": 0.5, "agent.samples": 4}),
        ("stochastic_muzero", "pendulum", GUMBEL | {"agent.action_bins": None, "agent.batch_rounds": False}),
        ("efficientzero", "catch", FRAMES),
        ("efficientzero_v2", "dmc/walker_walk", {"agent.engine": "mctx", "agent.batch_rounds": False}),
        ("alphazero", "cartpole", GUMBEL),
        ("r2d2", "catch", FRAMES),
        ("dqn", "pgx/2048", {}),
    ],
)
def test_traces(agent, env, overrides):
    assert "loss/total" in plan(agent, env, overrides).info.metrics


@pytest.mark.parametrize(
    ("agent", "env", "cause"),
    [
        *[(agent, "envpool/CartPole-v1", "true simulator") for agent in ("alphazero", "alphago_zero", "alphago")],
        *[(agent, "cartpole", "two players") for agent in ("alphago_zero", "alphago")],
        *[(agent, "pendulum", "discrete actions") for agent in ("muzero", "efficientzero", "alphazero", "r2d2", "dqn")],
        *[(agent, "pgx/tic_tac_toe", "two players") for agent in ("r2d2", "dqn")],
        ("stochastic_muzero", "pgx/leduc_holdem", "move in turn"),
    ],
)
def test_is_refused(agent, env, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        plan(agent, env, {})
    assert set(re.findall(r"\w+", str(refusal.value).partition("Try")[2])) & set(AGENTS) - {agent}


DEEP = {*tiny.SEARCHING, *tiny.DREAMERS, *tiny.MODEL_FREE}
ALONE = set(AGENTS) - {"alphago_zero", "alphago"}
MIXED = {
    "board": specs.Array((3, 3, 2), bool),
    "cell": tiny.NUMBERED,
    "count": specs.BoundedArray((), np.int64, -1, 9),
    "grid": specs.Array((2, 5), np.float64),
    "memory": specs.Array((7,), np.uint8),
    "voxels": specs.Array((2, 2, 2, 2), np.float16),
}
# Each kind, with the agents that take it.
OBSERVATIONS = {
    "vector": ({}, ALONE - {"q_learning", "dyna_q"}),
    "numbered": ({"senses": tiny.NUMBERED}, ALONE),
    "frames": ({"senses": specs.Array((64, 64, 3), np.uint8)}, ALONE & DEEP),
    "mixed": ({"senses": MIXED}, ALONE & DEEP),
    "masked": ({"masked": True}, ALONE & DEEP - {"planet"}),
    "game": ({"senses": MIXED, "masked": True, "players": 2}, set(tiny.SEARCHING)),
    "rules_only": ({"senses": {}, "masked": True}, set()),
}
ACTIONS = {
    "discrete": (tiny.DISCRETE, set(AGENTS)),
    "scalar": (specs.BoundedArray((), np.float32, 0, 1), set(tiny.CONTINUOUS_AGENTS)),
    "matrix": (specs.BoundedArray((2, 3), np.float32, -1, [1, 2, 3]), set(tiny.CONTINUOUS_AGENTS)),
    "unbounded": (specs.Array((2,), np.float32), set()),
    "several_discrete": (specs.BoundedArray((2,), np.int32, 0, 3), set()),
}


def scripted(observation, action):
    """The environment, and the agents that take it. A mask goes only with discrete actions."""
    (options, seeing), (spec, acting) = OBSERVATIONS[observation], ACTIONS[action]
    env = tiny.Scripted(action=spec, **options)
    return env, set() if env.masked and action != "discrete" else seeing & acting


@pytest.mark.parametrize("observation", OBSERVATIONS)
@pytest.mark.parametrize("action", ACTIONS)
def test_all_other_agents_are_refused_when_built(observation, action):
    env, takers = scripted(observation, action)
    for name in set(AGENTS) - takers:
        with pytest.raises(UsageError):
            tiny.build(name, env)


# No network ties the kind of its observations to that of its actions, so not every pair is traced.
TRACED = [*((observation, "discrete") for observation in OBSERVATIONS), ("numbered", "scalar"), ("frames", "matrix")]


@pytest.mark.learning
@pytest.mark.parametrize(
    ("name", "observation", "action"), [(name, *pair) for pair in TRACED for name in sorted(scripted(*pair)[1])]
)
def test_an_agent_acts_and_learns_in_all_that_it_takes(name, observation, action):
    env, _ = scripted(observation, action)
    agent = tiny.build(name, env)

    def train():
        state = agent.init(jax.random.key(0))
        steps, _ = tiny.play(agent, env, state, agent.init_memory(jnp.arange(tiny.STREAMS)), "train")
        return steps.action[0, 0], state, tiny.update(agent, state, tiny.replayed(agent, steps))[0]

    played, *states = jax.eval_shape(train)
    assert (played.shape, played.dtype) == (env.action.shape, env.action.dtype)
    before, after = (jax.tree.map(lambda x: (x.shape, x.dtype), state) for state in states)
    assert before == after
