"""Adapters keep the bounds of observations, and runs that were stored without them go on."""

import json
from pathlib import Path

import numpy as np
import pytest

from helpers import foreign, runs
from planax.envs import from_dm_env, make
from planax.launch import resume, train
from planax.launch.loop.plan import read_specs


@pytest.mark.parametrize("family", ["gym", "envpool", "gymnax"])
def test_mountain_car_keeps_its_bounds(family):
    if family == "gymnax":
        pytest.importorskip("gymnax")
    spec = read_specs(make(f"{family}/MountainCar-v0")).observation
    np.testing.assert_allclose([spec.minimum, spec.maximum], [[-1.2, -0.07], [0.6, 0.07]], rtol=1e-6)


def test_what_envpool_gives_for_no_bounds_is_not_taken_for_bounds():
    assert not hasattr(read_specs(make("dmc/cartpole_balance")).observation["velocity"], "minimum")


def test_a_dm_env_keeps_its_bounds():
    spec = read_specs(from_dm_env(foreign.DmDice)).observation
    assert (spec.minimum, spec.maximum, spec.dtype) == (0, 2, np.float32)


def test_a_run_that_was_stored_without_bounds_resumes():
    settings = runs.SMALL_LOOP | {"loop.eval_episodes": 0}
    train(runs.TINY_AGENT, "envpool/MountainCar-v0", steps=16, out="run", overrides=settings, quiet=True)
    config = json.loads(Path("run/config.json").read_text())
    del config["specs"]["observation"]["minimum"], config["specs"]["observation"]["maximum"]
    Path("run/config.json").write_text(json.dumps(config))
    assert resume("run", quiet=True).agent_steps == 16
