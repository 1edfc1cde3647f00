import contextlib
import os
import subprocess
import sys

import numpy as np
import pytest

from planax.envs import FIRST, LAST, UsageError, check_env, make
from planax.envs.adapters.settings import DmcPixelSettings

SEEDS = np.array([5, 6, 7], np.int32)


def test_conforms_across_a_time_limit(renderer):
    check_env(make("dmc_pixels/cartpole_swingup", DmcPixelSettings(action_repeat=300, size=16)), steps=7)


def test_a_time_limit_keeps_the_discount_and_a_dead_worker_is_reported(renderer):
    settings = DmcPixelSettings(action_repeat=600, size=16)
    with contextlib.closing(make("dmc_pixels/cartpole_balance", settings)(SEEDS)) as pool:
        pool.reset()
        _, last, first = (pool.step(np.zeros((3, 1))) for _ in range(3))
        assert (last.step_type == LAST).all() and (last.discount == 1).all() and (first.step_type == FIRST).all()
        pool._workers[-1]._process.kill()
        with pytest.raises(ChildProcessError, match="worker ended with status -9"):
            pool.step(np.zeros((3, 1)))


@pytest.mark.parametrize(("domain", "task", "camera"), [("walker", "walk", 0), ("quadruped", "run", 2)])
def test_frames_and_rewards_are_dm_controls_from_the_benchmarks_camera(renderer, domain, task, camera):
    code = f"""
import numpy as np
from dm_control import suite
env = suite.load({domain!r}, {task!r}, task_kwargs={{"random": 5}})
env.reset()
reward = sum(env.step(np.full(env.action_spec().shape, 0.5)).reward for _ in range(2))
np.savez("expected", reward=reward, frame=env.physics.render(64, 64, {camera}))
"""
    subprocess.run([sys.executable, "-c", code], env={"MUJOCO_GL": "egl", **os.environ}, check=True)
    with contextlib.closing(make(f"dmc_pixels/{domain}_{task}", DmcPixelSettings(action_repeat=2))(SEEDS[:1])) as pool:
        pool.reset()
        timestep = pool.step(np.full((1, *pool.action_spec().shape), 0.5))
    expected = np.load("expected.npz")
    np.testing.assert_array_equal(timestep.observation[0], expected["frame"])
    assert timestep.reward[0] == pytest.approx(expected["reward"]) and expected["frame"].std() > 10


def test_without_a_gl_driver_it_gives_the_install_command(monkeypatch):
    pytest.importorskip("dm_control")
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "no-such-driver.json")
    with pytest.raises(UsageError, match="apt-get install libegl1"):
        make("dmc_pixels/walker_walk")(SEEDS[:1])
