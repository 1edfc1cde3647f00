import re

import jax
import numpy as np
import pytest

from helpers.transitions import as_transitions, logged
from planax.agents.linear.recipes import linear_dyna
from planax.agents.linear.settings import LinearDynaSettings
from planax.agents.tabular.recipes import dyna_q, q_learning
from planax.agents.tabular.settings import DynaSettings, QLearningSettings
from planax.envs import Specs
from planax.envs.tasks.random_mdp import random_mdp
from planax.launch.trials import trial

ENV = random_mdp(37, 3, 2)
SPECS = Specs.of(ENV)
# One pair leads to states 1, 1, 2 and 1. The third transition is a reset.
STEPS = as_transitions([0] * 5, [1] * 5, [4, 4, 9, 1, 4], [1] * 5, [1, 1, 3, 2, 1], weights=[1, 1, 0, 1, 1])
DYNAS = {
    "sample": dyna_q(SPECS, DynaSettings(model="sample")),
    "counts": dyna_q(SPECS, DynaSettings(model="counts")),
    "linear": linear_dyna(SPECS, LinearDynaSettings(model_step_size=0.5)),
}


@pytest.mark.parametrize(
    ("model", "observation", "reward"),
    [
        ("sample", [1, 0, 0, 1, 1], [4, 0, 0, 3, 3]),
        ("counts", [1, 0, 0, 1, 1 / 3], [4, 0, 0, 3, 1]),
        ("linear", [1, 0.5, 0, 1.75, 1.125], [4, 2, 0, 2, 2]),
    ],
)
def test_a_models_errors_are_taken_before_it_learns_the_step(model, observation, reward):
    _, metrics = logged(DYNAS[model], STEPS)
    np.testing.assert_allclose(metrics["observation_error/depth_1"], observation, atol=1e-6)
    np.testing.assert_allclose(metrics["reward_error/depth_1"], reward, atol=1e-6)


@pytest.mark.parametrize(
    ("agent", "values"),
    [
        (q_learning(SPECS, QLearningSettings(step_size=0.5)), [2, 3, 0, 2, 3]),
        (linear_dyna(SPECS, LinearDynaSettings(step_size=0.5, planning_steps=0)), [0, 2, 0, 3, 2]),
    ],
)
def test_the_value_is_logged_beside_its_target(agent, values):
    _, metrics = logged(agent, STEPS)
    np.testing.assert_allclose(metrics["value/predicted"], values)
    np.testing.assert_allclose(metrics["value/target"], [4, 4, 0, 1, 4])


@pytest.mark.newest
@pytest.mark.parametrize("model", DYNAS)
def test_a_step_does_not_copy_the_model(model):
    program = jax.jit(lambda seed: trial(DYNAS[model], ENV, seed, 10)).lower(np.uint32(0)).compile().as_text()
    loops = program[: program.index("\nENTRY")]
    tables = re.findall(r"\[(?:37,3,|111,)\d+\]\S* ([\w-]+)\(", loops)
    assert tables and "copy" not in tables
