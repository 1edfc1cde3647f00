"""What must hold for each built-in agent, at a tiny size. Compiling them all takes too long for `make test`."""

from pathlib import Path

import jax
import numpy as np
import pytest

from helpers import runs
from planax.agents.catalog import AGENTS
from planax.launch import evaluate, export, load_policy, resume, train, train_seeds
from planax.launch.config.overrides import flatten
from planax.launch.config.run_config import new_config

pytestmark = pytest.mark.learning

ENVS = {"sampled_muzero": "pendulum", "efficientzero_v2": "pendulum", "dreamer_v1": "pendulum", "planet": "pendulum"}
ENVS |= dict.fromkeys(("alphazero", "alphago_zero", "alphago"), "pgx/tic_tac_toe")
ENVS |= dict.fromkeys(("q_learning", "dyna_q", "linear_dyna"), "maze")
TINY = {"simulations": 3, "width": 8, "head_width": 8, "blocks": 0, "batch_size": 4, "batch_length": 4, "horizon": 2}
TINY |= {"gate_updates": 5, "gate_games": 2, "supervised_updates": 10, "reinforce_updates": 10, "teacher_rollouts": 3}
TINY |= {"batch_rounds": False, "td_steps": 3, "samples": 3}


def tiny_options(agent):
    env = ENVS.get(agent, "cartpole")
    known = flatten(new_config(agent, env, None, None, 0, {}).settings)
    settings = {f"agent.{name}": value for name, value in TINY.items() if f"agent.{name}" in known}
    loop = {"loop.eval_episodes": 0, "loop.eval_limit": 16, "loop.log_every": 100, "loop.video_every": 10**6}
    return env, {"overrides": runs.SMALL_LOOP | loop | settings | {"replay.capacity": 160}, "quiet": True}


@pytest.mark.parametrize("agent", AGENTS)
def test_resumes_bit_for_bit_evaluates_and_exports(agent):
    env, options = tiny_options(agent)
    assert train(agent, env, steps=400, out="unbroken", **options).updates > 10
    train(agent, env, steps=200, out="run", **options)
    resume("run", steps=400, quiet=True)
    runs.assert_same_run("run", "unbroken")
    assert np.isfinite(evaluate("run", episodes=1)["mean_return"])

    export("run", "policy.jax")
    exported, policy = jax.export.deserialize(bytearray(Path("policy.jax").read_bytes())), load_policy("run")
    seen = jax.tree.map(lambda spec: np.ones(spec.shape, spec.dtype), policy.specs.observation)
    seen = seen if policy.env is None else policy.env.reset(jax.random.key(0))[1].observation
    action, _ = exported.call(np.zeros(exported.in_avals[0].shape, np.uint8), seen, np.float32(0))
    np.testing.assert_allclose(action, policy(seen), atol=1e-5)


@pytest.mark.parametrize("agent", ["gumbel_muzero", "alphago_zero", "alphago", "dreamer_v3", "r2d2", "dyna_q"])
def test_seeds_train_together(agent):
    env, options = tiny_options(agent)
    first, second = (runs.saved_agent(run.directory) for run in train_seeds(agent, env, [0, 1], steps=400, **options))
    assert any((first[name] != second[name]).any() for name in first)
