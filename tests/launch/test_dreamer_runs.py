import io
import re
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from helpers import runs
from helpers.runs import SMALL_LOOP
from planax.envs import UsageError
from planax.launch import load_policy, load_world_model, resume, train
from planax.launch.storage import checkpoints

SHORT = SMALL_LOOP | {"agent.batch_size": 2, "agent.batch_length": 4, "agent.horizon": 2, "loop.eval_episodes": 0}


def test_dreamer_v3_resumes_bit_for_bit_films_and_rolls_out(monkeypatch):
    settings = SHORT | {"env.size": 16, "loop.checkpoint_seconds": 0, "loop.log_every": 100, "replay.capacity": 200}
    train("dreamer_v3", "catch", steps=300, out="unbroken", overrides=settings, quiet=True)
    save = checkpoints.save

    def crash(directory, number, *arguments):
        save(directory, number, *arguments)
        if number == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "save", crash)
        train("dreamer_v3", "catch", steps=300, out="run", overrides=settings, quiet=True)
    resume("run", quiet=True)
    runs.assert_same_run("run", "unbroken")

    assert any(row.get("observation_error/depth_2") for row in runs.rows("run", "metrics"))
    events = next(Path("unbroken").glob("events.out.tfevents.*")).read_bytes()
    assert events.count(b"open_loop/observation") == 5
    video = imageio.imread(io.BytesIO(events[re.search(b"GIF8", events).start() :]), extension=".gif", index=None)
    assert video.shape == (4, 3 * 16, 2 * 16, 3) and set(np.unique(video[:, :16])) == {0, 255}

    model, frames = load_world_model("run"), np.zeros((3, 16, 16, 1), np.uint8)
    future = model.imagine(model.observe(frames, [0, 2]), [1] * 7)
    assert (future.observation.shape, future.reward.shape) == ((7, 16, 16, 1), (7,))
    assert 0 <= future.observation.min() < future.observation.max() <= 255
    with pytest.raises(UsageError, match=r"must have shape \(2, 16, 16, 1\)"):
        model.observe(frames, [0])
    assert load_policy("run")(frames[0]) in range(3)


def test_planet_trains_on_a_pool_with_dictionary_observations():
    settings = SHORT | {"agent.deter": 8, "agent.width": 8, "agent.candidates": 4, "agent.elites": 2}
    settings |= {"env.action_repeat": 50, "loop.eval_episodes": 2}
    summary = train("planet", "dmc/cartpole_swingup", steps=200, out="run", overrides=settings, quiet=True)
    assert summary.env_steps == 50 * summary.agent_steps and 0 <= summary.mean_return <= 1000
    losses = [row["loss/reconstruction/position"] for row in runs.rows("run", "metrics") if "loss/total" in row]
    assert losses[-1] < losses[0]
    assert np.abs(runs.saved_replay("run")["steps.action"]).max() <= 1
