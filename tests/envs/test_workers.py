"""A worker that fails stops its run with the cause, and no process is left behind."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from helpers import foreign, runs
from planax.envs import from_gymnasium
from planax.envs.adapters import workers
from planax.launch import resume, train

SEEDS = np.array([5, 6], np.int32)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    deadline = time.monotonic() + 30
    while (left := list(filter(is_running, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    for process in left:
        process.kill()
    assert not left


def test_an_exception_in_a_worker_is_reported_with_its_place_though_the_environment_never_closes():
    with contextlib.closing(from_gymnasium(foreign.NeverCloses)(SEEDS[:1])) as pool:
        pool.reset()
        with pytest.raises(ChildProcessError, match=r"status 1. KeyError: 'lost' \(.*foreign.py, line \d+\)"):
            pool.step(np.array([foreign.Faulty.RAISE]))
    assert not Path("closed").exists()


def test_a_dead_worker_is_reported_while_another_is_stuck_and_their_simulators_end(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_TO_CLOSE", 0.2)
    earlier = set(psutil.Process().children(recursive=True))
    with contextlib.closing(from_gymnasium(foreign.WithSimulator)(SEEDS)) as pool:
        pool.reset()
        pool.reset()  # a simulator can be terminated, though its worker cannot
        started = set(psutil.Process().children(recursive=True)) - earlier
        assert len(started) == 4
        with pytest.raises(ChildProcessError, match=r"status -9 \(Killed"):
            pool.step(np.array([foreign.Faulty.HANG, foreign.Faulty.DIE]))
    assert_all_end(started)


def test_a_stuck_worker_ends_when_its_trainer_is_killed():
    code = """
import numpy as np
from helpers.foreign import WithSimulator
from planax.envs import from_gymnasium
pool = from_gymnasium(WithSimulator)(np.zeros(1, np.int32))
pool.reset()
pool.step([WithSimulator.HANG])
"""
    with subprocess.Popen([sys.executable, "-c", code]) as trainer:
        try:
            runs.wait_for(Path("stuck").exists, trainer)
            started = psutil.Process(trainer.pid).children(recursive=True)
        finally:
            trainer.kill()
    assert len(started) == 2
    assert_all_end(started)


def test_a_run_whose_worker_dies_stops_with_the_cause_and_resumes(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    env, earlier = from_gymnasium(foreign.Mortal), set(psutil.Process().children())
    settings = runs.SMALL_LOOP | {"loop.checkpoint_seconds": 1e-3, "loop.eval_episodes": 0, "loop.chunk": 32}
    with pytest.raises(ChildProcessError, match="worker ended with status -9"):
        train(runs.TINY_AGENT, env, steps=500, out="run", overrides=settings, quiet=True)
    assert set(psutil.Process().children()) <= earlier
    assert 0 < runs.progress("run")["agent_steps"] < 400
    assert resume("run", env=env, quiet=True).agent_steps >= 500
