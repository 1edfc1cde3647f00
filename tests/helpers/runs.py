"""Reading and driving runs in tests."""

import json
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from planax.launch.storage import checkpoints
from planax.launch.storage.replay_files import Segment, read_segment

TINY_AGENT, COUNTING_ENV, COUNTING_POOL = (f"helpers.counting:{n}" for n in ("tiny", "CountingEnv", "CountingPool"))
SMALL_LOOP = {"loop.envs": 4, "loop.warmup": 32, "loop.replay_ratio": 1, "loop.eval_episodes": 2}
SMALL_MUZERO = SMALL_LOOP | {
    "agent.simulations": 3,
    "agent.width": 8,
    "agent.head_width": 8,
    "agent.blocks": 0,
    "agent.downsample_blocks": "0,0,0",
    "agent.batch_size": 8,
    "agent.unroll": 2,
    "agent.td_steps": 2,
}


def flags(overrides):
    return [f"--{name}={value}" for name, value in overrides.items()]


def start(*arguments, **options):
    command = [sys.executable, "-m", "planax.launch", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finish(process, seconds=300):
    out, err = process.communicate(timeout=seconds)
    assert process.returncode == 0, err
    return out


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.002)


def rows(folder, name="episodes"):
    return [json.loads(line) for line in Path(folder, f"{name}.jsonl").read_text().splitlines()]


def learning_rows(folder):
    """The metrics that do not depend on the machine's speed."""
    timed = ("time/", "seconds", "steps_per_second")
    return [{k: v for k, v in row.items() if not k.startswith(timed)} for row in rows(folder, "metrics")]


def latest(folder):
    return checkpoints.latest(Path(folder, "checkpoints"))


def progress(folder):
    return checkpoints.load_progress(Path(folder, "checkpoints"), latest(folder))


def saved_agent(folder):
    path = Path(folder, "checkpoints", str(latest(folder)), "agent").absolute()
    with ocp.PyTreeCheckpointer() as checkpointer:
        shapes = checkpointer.metadata(path).item_metadata.tree
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), shapes)
        return checkpointer.restore(path, restore_args=as_numpy)


def saved_replay(folder):
    """Each stored array, `[streams, ticks, ...]`."""
    parts = {}
    for segment in progress(folder)["replay"]["files"]:
        for name, array in read_segment(Path(folder, "replay"), Segment(**segment), []).items():
            parts.setdefault(name, []).append(array)
    return {name: np.concatenate(arrays, axis=1) for name, arrays in parts.items()}


def assert_same_run(first, second):
    np.testing.assert_equal(saved_agent(first), saved_agent(second))
    assert rows(first) == rows(second)
    assert learning_rows(first) == learning_rows(second)


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
