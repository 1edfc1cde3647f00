import contextlib
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import runs
from helpers.counting import TinyAgent
from helpers.runs import COUNTING_ENV, COUNTING_POOL, SMALL_LOOP, SMALL_MUZERO, TINY_AGENT
from planax.envs import FIRST, LAST, UsageError
from planax.launch import load_policy, resume, train
from planax.launch.config.run_config import stored_config
from planax.launch.loop.clock import Clock
from planax.launch.loop.machine import Machine
from planax.launch.loop.plan import make_plan
from planax.launch.recorder import Recorder
from planax.launch.session import Session
from planax.launch.storage import checkpoints, replay_files
from planax.launch.storage.folder import RunFolder

OFTEN = {"loop.checkpoint_seconds": 0, "loop.log_every": 150, "replay.capacity": 200}


def start_training(agent, env, steps, overrides):
    return runs.start("train", agent, env, "--steps", steps, "--out", "run", *runs.flags(overrides))


def kill_when(condition, process):
    runs.wait_for(condition, process)
    process.kill()
    process.communicate()
    assert not Path("run/summary.json").exists()


def restored_replay(folder):
    folder = RunFolder(folder)
    with contextlib.ExitStack() as cleanup:
        plan = make_plan(stored_config(folder.read_config()))
        machine = Machine(plan, Clock())
        cleanup.callback(machine.collector.close)
        return Session(machine, [(plan.config, folder)]).loop.state.replay


def test_a_run_killed_at_awkward_moments_equals_an_unbroken_one():
    settings = SMALL_LOOP | OFTEN
    train(TINY_AGENT, "cartpole", steps=2000, out="unbroken", overrides=settings, quiet=True)
    kill_when(Path("run/config.json").exists, start_training(TINY_AGENT, "cartpole", 2000, settings))
    moments = [
        lambda: (runs.latest("run") or 0) >= 2 and any(Path("run/checkpoints").glob("*tmp*")),
        lambda: any(Path("run/replay").glob("steps-*-7.npz*")),
    ]
    for moment in moments:
        kill_when(moment, runs.start("resume", "run"))
    with Path("run/episodes.jsonl").open("a") as log:
        log.write('{"kind": "train", "agent_st')
    half_deleted = min(Path("run/checkpoints").glob("[0-9]"))
    shutil.rmtree(half_deleted / "agent", ignore_errors=True)
    (half_deleted / "_CHECKPOINT_METADATA").unlink(missing_ok=True)
    resume("run", quiet=True)
    runs.assert_same_run("run", "unbroken")
    listed = {segment["file"] for segment in runs.progress("run")["replay"]["files"]}
    assert {path.name for path in Path("run/replay").iterdir()} == listed


def test_muzero_resumes_bit_for_bit(monkeypatch):
    settings, save = SMALL_MUZERO | OFTEN | {"agent.reanalyze": 0.5, "agent.history": 2}, checkpoints.save
    train("gumbel_muzero", "catch", steps=600, out="unbroken", overrides=settings, quiet=True)

    def full_disk(directory, number, *arguments):
        if number == 3:
            raise OSError("No space left on device")
        save(directory, number, *arguments)

    monkeypatch.setattr(replay_files, "BYTES_PER_FILE", 10_000)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpoints, "save", full_disk)
        train("gumbel_muzero", "catch", steps=600, out="run", overrides=settings, quiet=True)
    resume("run", quiet=True)
    runs.assert_same_run("run", "unbroken")


def test_a_run_resumes_when_its_agent_has_come_to_log_other_metrics(monkeypatch):
    learn = TinyAgent.learn

    def logging(*names):
        def patched(*arguments):
            state, info = learn(*arguments)
            return state, info._replace(metrics=dict.fromkeys(names, len(names)))

        return patched

    monkeypatch.setattr(TinyAgent, "learn", logging("b", "c"))
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "log", lambda self: None)  # so that the checkpoint holds sums, as after a kill
        train(TINY_AGENT, COUNTING_ENV, steps=200, out="run", overrides=SMALL_LOOP, quiet=True)
    monkeypatch.setattr(TinyAgent, "learn", logging("a", "b", "c"))
    resume("run", steps=300, quiet=True)
    assert {(row["a"], row["b"], row["c"]) for row in runs.rows("run", "metrics") if "b" in row} == {(3, 3, 3)}


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_and_exits_and_the_folder_is_locked_until_then(number, status):
    process = start_training(TINY_AGENT, COUNTING_ENV, 10**9, SMALL_LOOP | {"replay.capacity": 200})
    episodes = Path("run/episodes.jsonl")
    runs.wait_for(lambda: episodes.exists() and episodes.stat().st_size, process)
    with pytest.raises(UsageError, match="in use by another process"):
        resume("run")
    process.send_signal(number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == status and "planax resume" in errors and "Traceback" not in errors
    assert runs.progress("run")["agent_steps"] >= runs.rows("run")[-1]["agent_steps"] > 0


def test_a_pool_resumes_on_new_episodes_and_no_window_joins_the_gaps():
    train(TINY_AGENT, COUNTING_POOL, steps=100, out="run", overrides=SMALL_LOOP, quiet=True)
    gaps = []
    for steps in 200, 2000:
        gaps.append(runs.progress("run")["replay"]["ticks"])
        resume("run", steps=steps, quiet=True)
        replay = restored_replay("run")
        slots = replay.masses.shape[1]
        step_type = np.asarray(replay.steps.timestep.step_type)
        for gap in (gap for gap in gaps if gap > replay.oldest):
            assert (step_type[:, (gap - 1) % slots] == LAST).all() and (step_type[:, gap % slots] == FIRST).all()
    assert all(row["return"] == row["length"] * (row["length"] + 1) / 2 for row in runs.rows("run"))


def test_a_larger_budget_keeps_the_replay_and_writes_only_new_steps():
    first = train(TINY_AGENT, COUNTING_ENV, steps=200, out="run", overrides=SMALL_LOOP, quiet=True)
    logged, stored = runs.rows("run"), runs.saved_replay("run")["steps.action"]
    written = {path: path.stat().st_mtime_ns for path in Path("run/replay").glob("steps-*")}
    unchanged = runs.snapshot("run")
    assert resume("run", quiet=True) == first and runs.snapshot("run") == unchanged

    second = resume("run", steps=300, quiet=True)
    assert (first.replay_size, second.replay_size) == (200, 300) and second.seconds > first.seconds
    assert runs.rows("run")[: len(logged)] == logged
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())
    np.testing.assert_array_equal(runs.saved_replay("run")["steps.action"][:, : stored.shape[1]], stored)

    resume("run", steps=310, overrides={"replay.capacity": 80}, quiet=True)
    assert np.count_nonzero(restored_replay("run").masses[0]) == 20 - 1 - 2  # less the context and a window


def test_a_finished_run_is_evaluated_again_when_its_evaluation_changes():
    train(TINY_AGENT, COUNTING_ENV, steps=200, out="run", overrides=SMALL_LOOP, quiet=True)
    again = resume("run", overrides={"loop.eval_episodes": 5}, quiet=True)
    assert resume("run", overrides={"loop.eval_episodes": 0}, quiet=True) == again
    assert sum(row["kind"] == "eval" for row in runs.rows("run")) == 5


def test_a_checkpoint_that_the_disk_refuses_is_an_os_error_with_its_cause():
    script = """if True:
        import pathlib, resource, numpy
        from planax.launch.storage import checkpoints
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        try:
            checkpoints.save(pathlib.Path("saved").absolute(), 0, {"agent": {"x": numpy.random.rand(9999)}}, {})
        except OSError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=100, check=True)
    assert "File too large" in done.stdout and "ERROR" not in done.stderr
    assert checkpoints.latest(Path("saved")) is None


def test_stored_extras_resume_in_another_precision(monkeypatch):
    train(TINY_AGENT, COUNTING_ENV, steps=100, out="run", overrides=SMALL_LOOP, quiet=True)
    narrow, act = restored_replay("run").steps.extras, TinyAgent.act

    def act_in_float32(*arguments):
        action, memory, extras = act(*arguments)
        return action, memory, extras.astype(np.float32)

    monkeypatch.setattr(TinyAgent, "act", act_in_float32)
    wide = restored_replay("run").steps.extras
    assert (narrow.dtype.name, wide.dtype.name) == ("bfloat16", "float32") and (wide == narrow).all() and wide.any()


def test_what_cannot_resume_is_refused_and_a_policy_needs_no_replay():
    train(TINY_AGENT, COUNTING_ENV, steps=200, out="run", overrides=SMALL_LOOP, quiet=True)
    before = runs.snapshot("run")
    for options, message in [
        ({"overrides": {"loop.envs": 8}}, "loop.envs is 4 in this run"),
        ({"steps": 100}, "already taken"),
        ({"env": "cartpole"}, "differ from those in config.json"),
    ]:
        with pytest.raises(UsageError, match=message):
            resume("run", **options)
    assert runs.snapshot("run") == before

    shutil.rmtree("run/replay")
    policy = load_policy("run")
    np.testing.assert_array_equal(policy.params, runs.saved_agent("run")["params"])
    with pytest.raises(UsageError, match=r"shape \(2,\).*\(1,\)"):
        policy([0, 0])
    before = runs.snapshot("run")
    with pytest.raises(UsageError, match="without its replay"):
        resume("run", steps=300, quiet=True)
    assert runs.snapshot("run") == before

    Path("run/config.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UsageError, match="has format 2"):
        load_policy("run")


def test_muzero_trains_on_pong_is_killed_resumes_and_evaluates():
    settings = SMALL_MUZERO | OFTEN | {"env.max_frames": 400, "env.size": 32, "loop.chunk": 32}
    settings |= {"replay.capacity": 1000, "loop.replay_ratio": 0.25}
    kill_when(lambda: (runs.latest("run") or 0) >= 2, start_training("muzero", "atari/pong", 1500, settings))
    runs.finish(runs.start("resume", "run"))
    result = json.loads(runs.finish(runs.start("eval", "run", "--json")))
    assert result["agent_steps"] >= 1500 and result["mean_length"] == 100 and -21 <= result["mean_return"] <= 0
    assert all(row["env_steps"] == 4 * row["agent_steps"] for row in runs.rows("run"))
    frames = runs.saved_replay("run")["steps.timestep.observation"]
    assert (frames.dtype, frames.shape[2:]) == (np.uint8, (32, 32, 1))
