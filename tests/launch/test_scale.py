"""Several seeds, groups, devices and hosts."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from helpers import runs
from helpers.counting import CountingEnv, CountingPool, TinyAgent, tiny
from helpers.runs import COUNTING_ENV, COUNTING_POOL, SMALL_LOOP, TINY_AGENT
from planax.envs import FIRST, LAST
from planax.launch import join_hosts, resume, train, train_seeds
from planax.launch.cluster import HEARTBEAT_SECONDS


def on_devices(count):
    return os.environ | {"JAX_NUM_CPU_DEVICES": str(count)}


def assert_whole_episodes(folder):
    """Each stored stream is one environment's, unbroken."""
    stored = runs.saved_replay(folder)
    kind, count = stored["steps.timestep.step_type"], stored["steps.timestep.observation"][..., 0]
    np.testing.assert_array_equal(kind[:, 1:] == FIRST, kind[:, :-1] == LAST)
    np.testing.assert_array_equal(count[:, 1:], np.where(kind[:, :-1] == LAST, 0, count[:, :-1] + 1))
    assert all(row["return"] == row["length"] * (row["length"] + 1) / 2 for row in runs.rows(folder))


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_each_of_several_seeds_is_the_run_that_it_would_be_alone(env):
    options = {"overrides": SMALL_LOOP | {"loop.lag": 0, "replay.capacity": 120}, "quiet": True}
    summaries = train_seeds(tiny, env, [5, 1, 12], steps=300, out="all", **options)
    alone = train(tiny, env, seed=1, steps=300, out="alone", **options)
    assert [summary.directory.name for summary in summaries] == ["seed5", "seed1", "seed12"]
    assert (summaries[1].agent_steps, summaries[1].updates) == (alone.agent_steps, alone.updates)
    assert runs.rows("all/seed1") == runs.rows("alone") != runs.rows("all/seed5")
    assert all(summary.agent_steps >= 400 for summary in resume("all", steps=400, quiet=True))
    resume("alone", steps=400, quiet=True)
    assert runs.rows("all/seed1") == runs.rows("alone")
    np.testing.assert_allclose(runs.saved_agent("all/seed1")["params"], runs.saved_agent("alone")["params"], rtol=1e-5)


@pytest.mark.newest
def test_groups_step_in_turn_whichever_is_slower():
    class Uneven(CountingPool):
        def step(self, actions):
            time.sleep(0.002 * (self.seeds[0] % 3))
            return super().step(actions)

    class Indexed(TinyAgent):
        def act(self, params, key, memory, timestep, mode):
            return super().act(params, key, memory, timestep, mode)[0], memory, memory

        def learn(self, state, key, batch):
            state, info = super().learn(state, key, batch)
            return state, info._replace(extras=None)

    settings = SMALL_LOOP | {"loop.envs": 6, "loop.groups": 3, "replay.location": "host", "loop.replay_ratio": 4}
    agent = Indexed(3, tiny(type("Specs", (), {"action": CountingEnv().action_spec()})).settings)
    for out, env in ("quick", CountingPool), ("uneven", Uneven):
        train(agent, env, steps=300, out=out, overrides=settings, quiet=True, profile=out == "uneven")
    runs.assert_same_run("quick", "uneven")
    assert_whole_episodes("quick")
    assert runs.saved_replay("quick")["steps.extras"][:, 0].tolist() == list(range(6))
    assert any(Path("uneven/profile").rglob("*.xplane.pb"))


def test_updates_agree_across_devices_with_no_collective_in_search_and_lower_for_a_tpu():
    printed = subprocess.check_output([sys.executable, "-m", "helpers.eight_devices"], env=on_devices(8), text=True)
    for agent, found in json.loads(printed).items():
        assert found["difference"] < 1e-5 < found["change"], agent
        assert found["acting"] == {} and found["learning"].pop("all-reduce"), agent
        # Besides sums, only the 2 × 8 × 3 imagined returns cross devices, for their percentiles.
        assert found["learning"] == ({"all-gather": 48} if agent == "dreamer_v3" else {})
        assert found["platforms"] == ["tpu"]


def start_hosts(arguments, devices=1):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"--coordinator=127.0.0.1:{free.getsockname()[1]}"
    joining = coordinator, f"--num-processes={len(arguments)}"
    return [runs.start(*own, *joining, f"--process-id={i}", env=on_devices(devices)) for i, own in enumerate(arguments)]


def test_two_hosts_train_one_is_killed_and_the_run_resumes_on_one_and_again_on_two():
    settings = SMALL_LOOP | {"loop.envs": 8, "loop.checkpoint_seconds": 0.3, "loop.groups": 2, "replay.capacity": 10**5}
    hosts = start_hosts(
        [["train", TINY_AGENT, COUNTING_POOL, "--steps=1e6", "--out=run", *runs.flags(settings)]] * 2, 2
    )
    try:
        runs.wait_for(lambda: (runs.latest("run") or 0) >= 1, hosts[0])
        hosts[1].kill()
        errors = hosts[0].communicate(timeout=3 * HEARTBEAT_SECONDS)[1]
    finally:
        for host in hosts:
            host.kill()
    assert "device: 4 × cpu on 2 hosts" in errors and hosts[0].returncode != 0
    assert re.search("another host has died|heartbeat", errors)

    saved, steps = runs.saved_replay("run")["steps.extras"], runs.progress("run")["agent_steps"]
    assert len(np.unique(saved.astype(float), axis=0)) == 8
    resume("run", steps=steps + 100, quiet=True)
    again = ["resume", "run", f"--steps={steps + 200}", "--replay.location=host", "--loop.acting_devices=1"]
    assert [bool("saved in" in runs.finish(host)) for host in start_hosts([again] * 2, 2)] == [True, False]
    # Extras are written anew at each checkpoint, so they have been through both resumptions. Learning only halves them.
    oldest, now = runs.progress("run")["replay"]["oldest"], runs.saved_replay("run")["steps.extras"]
    kept = saved.shape[1] - oldest
    assert kept > 0 and (np.frexp(now[:, :kept].astype(float))[0] == np.frexp(saved[:, oldest:].astype(float))[0]).all()
    assert all(row["return"] == row["length"] * (row["length"] + 1) / 2 for row in runs.rows("run"))


def test_two_hosts_with_device_environments_equal_one_with_two_devices():
    command = ["train", TINY_AGENT, COUNTING_ENV, "--steps=200", *runs.flags(SMALL_LOOP)]
    for process in *start_hosts([[*command, "--out=two"]] * 2), runs.start(*command, "--out=one", env=on_devices(2)):
        runs.finish(process)
    assert runs.rows("two") == runs.rows("one")
    np.testing.assert_equal(runs.saved_replay("two"), runs.saved_replay("one"))
    assert_whole_episodes("two")


def test_hosts_with_different_settings_are_refused():
    command = ["train", TINY_AGENT, COUNTING_ENV, "--out=run"]
    for host in start_hosts([command, [*command, "--loop.chunk=5"]]):
        assert "loop.chunk is 4 on 0, and 5 on 1" in host.communicate(timeout=120)[1] and host.returncode == 2
    assert os.listdir() == []


def test_a_cluster_is_looked_for_only_when_asked(monkeypatch):
    calls = []
    monkeypatch.setattr(jax.distributed, "initialize", lambda *given, **options: calls.append(options))
    join_hosts("127.0.0.1:1", 2, 0)
    join_hosts()
    assert [call["cluster_detection_method"] for call in calls] == ["deactivate", None]


def test_the_predicted_peak_memory_is_within_15_percent(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    settings = {"env.size": 128, "replay.capacity": 40_000, "loop.envs": 256, "loop.eval_episodes": 0}
    command = ["train", TINY_AGENT, "catch", "--steps=40000", "--loop.replay_ratio=0", *runs.flags(settings)]
    predicted = float(re.search(r"memory: ([\d.]+) GB", runs.finish(runs.start(*command, "--dry-run")))[1])
    # The peak that `wait4` gives would count this process, from which it was forked.
    script = "from planax.launch.cli import main; main(); print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", script, *command], text=True, stderr=subprocess.DEVNULL)
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9 == pytest.approx(predicted, rel=0.15)
