"""Every searching or model-free agent either traces on an environment, or is refused with an agent that would."""

import re

import pytest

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
