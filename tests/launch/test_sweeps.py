import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from helpers import runs
from helpers.fake_runs import write_run
from planax.envs import UsageError
from planax.launch.cli import main
from planax.launch.reports import report
from planax.launch.sweeps import slurm, sweep
from planax.launch.sweeps.grid import make_grid
from planax.launch.sweeps.local import device_slots

SCRIPTED = "helpers.fake_runs:scripted"
# Each update sleeps, so that a run lasts long enough to be interrupted.
SLOW = runs.SMALL_LOOP | {"agent.delay": 0.01, "loop.log_every": 200, "loop.checkpoint_seconds": 0}
STEPS = 1000


def cell(seed, agent=runs.TINY_AGENT):
    return Path("out", agent.replace(":", "_"), "catch", f"seed{seed}").absolute()


def assert_trained_once(folder):
    steps = [row["agent_steps"] for row in runs.rows(folder, "metrics")]
    assert [step // 200 for step in steps] == [1, 2, 3, 4, 5]
    assert sum(row["kind"] == "eval" for row in runs.rows(folder)) == 2
    assert (folder / "sweep.log").read_text().count("Mean return") == 1


def test_a_sweep_killed_midway_completes_with_no_cell_lost_or_run_twice(capsys):
    arguments = ["sweep", "classic", runs.TINY_AGENT, "--tasks", "catch", "--seeds", "0", "1", "2", "--out", "out"]
    arguments += ["--steps", str(STEPS), "--jobs", "1", *runs.flags(SLOW)]
    write_run(cell(2), "catch", 1, agent=runs.TINY_AGENT, seed=2, steps=STEPS, overrides=SLOW)
    finished_before = runs.snapshot(cell(2))

    process = runs.start(*arguments, start_new_session=True)
    runs.wait_for(lambda: (cell(0) / "checkpoints").exists() and runs.latest(cell(0)) is not None, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert not (cell(0) / "summary.json").exists() and not cell(1).exists()
    kept = runs.rows(cell(0), "metrics")[0]

    # This time only the sweep dies. Its orphan trains on, and the next sweep must wait for it.
    process = runs.start(*arguments)
    runs.wait_for(lambda: (cell(1) / "sweep.log").exists() and (cell(1) / "sweep.log").stat().st_size, process)
    process.kill()
    process.communicate()
    main(arguments)

    printed = capsys.readouterr()
    assert "cells: 1 of 3 to run" in printed.err and "All 3 finished" in printed.out
    for seed, starts in (0, 2), (1, 1):
        assert_trained_once(cell(seed))
        assert (cell(seed) / "sweep.log").read_text().count("device: ") == starts
    assert runs.rows(cell(0), "metrics")[0] == kept and runs.snapshot(cell(2)) == finished_before

    (method,) = report("out").methods
    assert method.scores["catch"]["1"] == sum(r["return"] for r in runs.rows(cell(1)) if r["kind"] == "eval") / 2


def test_failures_are_retried_pre_emptions_requeued_and_mistakes_named(capsys):
    for seed, statuses in enumerate(["1", "143 143 1", "1 1", "2"]):
        Path(f"statuses-{seed}").write_text(statuses)
    options = {"tasks": ["catch"], "seeds": range(4), "retries": 1, "jobs": 2, "out": "out"}
    result = sweep("classic", SCRIPTED, **options)
    assert sorted(Path("attempts").read_text().split()) == list("001111223")
    assert result.finished == [cell(0, SCRIPTED), cell(1, SCRIPTED)]
    assert result.failed == {cell(2, SCRIPTED): "out of luck (status 1)", cell(3, SCRIPTED): "out of luck (status 2)"}
    assert capsys.readouterr().err.count("FAILED") == 2

    Path("attempts").unlink()
    assert len(sweep("classic", SCRIPTED, **options).finished) == 4
    assert sorted(Path("attempts").read_text().split()) == ["2", "3"]


def test_a_pre_empted_job_saves_and_is_requeued_through_submitit(monkeypatch):
    executor = pytest.importorskip("submitit").LocalExecutor("jobs")
    executor.update_parameters(timeout_min=60)
    monkeypatch.setattr(slurm.ClusterRunner, "seconds_between_polls", 0.1)
    Path("sitecustomize.py").write_text(
        "import os, sys\nif 'submitit.core._submit' in sys.orig_argv: open('job', 'w').write(str(os.getpid()))"
    )
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([os.getcwd(), os.environ["PYTHONPATH"]]))

    def pre_empt():
        metrics, deadline = cell(0) / "metrics.jsonl", time.monotonic() + 200
        while not (metrics.exists() and metrics.stat().st_size) and time.monotonic() < deadline:
            time.sleep(0.005)
        os.kill(int(Path("job").read_text()), signal.SIGUSR2)

    (scheduler := threading.Thread(target=pre_empt, daemon=True)).start()
    overrides = SLOW | {"loop.checkpoint_seconds": 1000}
    options = {"tasks": ["catch"], "seeds": [0], "steps": STEPS, "out": "out", "retries": 0, "overrides": overrides}
    assert sweep("classic", runs.TINY_AGENT, slurm=executor, **options).finished == [cell(0)]
    scheduler.join()
    assert_trained_once(cell(0))
    assert "Saved at step" in (cell(0) / "sweep.log").read_text() and len(list(Path("jobs").glob("*.out"))) == 1


@pytest.fixture
def cluster(monkeypatch):
    """Slurm's commands as scripts: sbatch queues a job, and the returned function runs the array's script."""
    pytest.importorskip("submitit")
    commands = {
        "sbatch": 'grep -q nowhere "$1" && echo "invalid partition" >&2 && exit 1\n'
        'cat "$1" >> queued; echo Submitted batch job 41',
        "srun": 'shift 5; exec "$@"',
        "sacct": "",
    }
    Path("bin").mkdir()
    for name, text in commands.items():
        Path("bin", name).write_text(f"#!/bin/bash\n{text}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(slurm.ClusterRunner, "seconds_between_polls", 0.05)
    return lambda index: os.system(f"SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=41 SLURM_ARRAY_TASK_ID={index} bash queued")


def test_the_generated_script_runs_the_cells_and_a_second_sweep_finds_the_queued_jobs(cluster, monkeypatch, capsys):
    arguments = ["sweep", "classic", SCRIPTED, "--tasks", "catch", "--seeds", "0,1", "--out", "my runs; x", "--jobs=1"]
    arguments += ["--slurm.partition", "a b", "--slurm.gres", "gpu:1", "--slurm.time", "90", "--slurm.exclusive"]
    ended = slurm.ClusterRunner.ended

    monkeypatch.setattr(slurm.ClusterRunner, "ended", lambda _: signal.raise_signal(signal.SIGINT) or {})
    with pytest.raises(SystemExit, match="130"):
        main(arguments)
    assert "scancel 41" in capsys.readouterr().err
    script = Path("queued").read_text()
    for flag in "array=0-1%1", "partition='a b'", "gres=gpu:1", "time=90", "exclusive", "requeue", "signal=USR2@120":
        assert f"#SBATCH --{flag}\n" in script
    assert "gpus-per-node" not in script and sys.executable in script

    indices = [0, 1]
    monkeypatch.setattr(slurm.ClusterRunner, "ended", lambda self: cluster(indices.pop()) or ended(self))
    main(arguments)
    assert "All 2 finished" in capsys.readouterr().out
    assert Path("queued").read_text() == script and Path("attempts").read_text().split() == ["1", "0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": "nowhere"}, "refused the jobs: .*invalid partition"),
        ({"time": "1:00:00"}, "in minutes"),
        ({"comment": "a\nrm x"}, "cannot be an option"),
    ],
)
def test_a_bad_slurm_option_is_named(cluster, options, message):
    with pytest.raises(UsageError, match=message):
        sweep("classic", SCRIPTED, slurm=options)
    assert not Path("queued").exists()


def grid(benchmark, agent, tasks=(), preset=None, overrides=None, vary=None):
    return make_grid(benchmark, agent, [0, 1], tasks, Path("out"), preset, None, overrides or {}, vary or {})


def test_cells_are_tasks_by_seeds_by_settings_under_the_protocol():
    assert len(grid("atari57", "muzero").cells) == 57 * 2
    vary = {"agent.simulations": ["8", "32", "8.0"], "env.sticky": [0, 0.25]}
    made = grid("atari100k/life_loss", "muzero", ["Ms. Pac-Man", "pong"], vary=vary)
    assert len(made.cells) == len({each.directory for each in made.cells}) == 2 * 2 * 4
    last = made.cells[-1]
    assert (last.name, last.env, last.steps) == (
        "muzero,agent.simulations=32,env.sticky=0.25/pong/seed1",
        "atari/pong",
        10**5,
    )
    assert (
        last.overrides["env.life_loss"] and made.remarks[1] == "These runs depart from it: env.sticky is 0.25, not 0.0."
    )


@pytest.mark.parametrize(
    ("benchmark", "agent", "protocol", "preset", "steps"),
    [
        ("atari100k", "dreamer_v3", "atari100k/training", "atari100k", 100_000),
        ("atari57", "dreamer_v3", "atari57/sticky", "atari200m", 50_000_000),
        ("dmc_vision/5m", "dreamer_v1", "dmc_vision/5m", "dmc_vision", 2_500_000),
        ("atari57", "r2d2", "atari57/noop", "atari", 50_000_000),
        ("classic", "muzero", "classic/evaluation", "cartpole", 150_000),
    ],
)
def test_an_agent_takes_its_own_preset_and_protocol(benchmark, agent, protocol, preset, steps):
    made = grid(benchmark, agent)
    assert len(made.remarks) == 1 and made.remarks[0].startswith(f"protocol: {protocol} ")
    assert (made.cells[0].preset, made.cells[0].steps) == (preset, steps)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("atari10k muzero", "Did you mean 'atari100k'"),
        ("atari57/stiky muzero", "Did you mean 'atari57/sticky'"),
        ("atari100k muzer", "Did you mean 'muzero'"),
        ("atari100k muzero --tasks brakeout", "Did you mean 'breakout'"),
        ("classic muzero --seeds 0 one", "seeds must be a whole number"),
        ("classic muzero --seeds -1", "seed must be from 0"),
        ("classic muzero --vary agent.simulations", "--vary takes"),
        ("classic muzero --vary agent.simulations=8,0", "agent.simulations must be at least 1"),
        ("classic muzero --jobs 0", "jobs from 1"),
        ("custom muzero", "--tasks"),
        (f"atari57 muzero --seeds {','.join(map(str, range(200)))}", "would have 11,400"),
        ("classic muzero --agent.width 5", "catch/seed1 holds a different run: agent.width is"),
        ("classic muzero --steps 10", "catch/seed1 holds a different run: steps is 32000 there, not 10"),
        ("classic muzero --loop.eval_episodes 0", "loop.eval_episodes is 32 there, not 0"),
        ("classic muzero --loop.eval_limit 999", "loop.eval_limit is 100000 there, not 999"),
        ("classic muzero --loop.final_updates 9", "loop.final_updates is 0 there, not 9"),
        ("classic muzero --replay.capacity 999", "there, not 999"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(arguments, expected, capsys):
    write_run("runs/classic/muzero/catch/seed1", "catch", 1, seed=1, steps=32_000)
    before = sorted(Path().rglob("*"))
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", *arguments.split()])
    message = capsys.readouterr().err
    assert expected in message and len(message.splitlines()) <= 2 and sorted(Path().rglob("*")) == before


def test_a_larger_budget_resumes_a_cell_with_the_settings_now_asked_for():
    write_run("out/muzero/catch/seed0", "catch", 1, steps=100, overrides={"loop.eval_limit": 5, "loop.log_every": 5})
    first = grid("classic", "muzero", ["catch"], overrides={"replay.capacity": 999}).cells[0]
    assert first.has_started and not first.summary()
    assert first.overrides.items() >= {"replay.capacity": 999, "loop.eval_limit": 100_000}.items()


def test_each_gpu_gets_a_cell_and_cells_that_share_one_share_its_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert device_slots("gpu", 2, None) == [{"CUDA_VISIBLE_DEVICES": name} for name in "35"]
    assert [tuple(slot.values()) for slot in device_slots("gpu", 2, 3)] == [(name, "0.375") for name in "353"]
    assert device_slots("tpu", 8, None) == [{}]
