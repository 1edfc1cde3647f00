"""Data sets, learning with no environment step, and Weights & Biases."""

import importlib.machinery
import sys
import types
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from helpers import runs
from helpers.counting import CountingPool, tiny
from helpers.runs import COUNTING_POOL, SMALL_LOOP, TINY_AGENT
from planax.envs import UsageError
from planax.launch import export_replay, resume, train
from planax.launch.cli import main


class Frozen(CountingPool):
    def step(self, actions):
        raise AssertionError("an environment took a step")


def test_a_data_set_holds_the_replay_and_trains_an_agent_with_no_step():
    online = SMALL_LOOP | {"replay.capacity": 160, "loop.checkpoint_seconds": 0, "loop.final_updates": 7}
    summary = train(TINY_AGENT, COUNTING_POOL, steps=200, out="online", overrides=online, quiet=True)
    assert summary.updates == 2 * (runs.progress("online")["replay"]["ticks"] // 4 - 1) + 7
    main(["export", "online", "steps.npz", "--replay"])
    resume("online", overrides={"loop.final_updates": 9}, quiet=True)
    assert sum(row["kind"] == "eval" for row in runs.rows("online")) == 2  # only the latest

    def learn(out, updates, agent=tiny, env=Frozen, data="steps.npz"):
        overrides = {"replay.data": data, "loop.final_updates": updates, "loop.eval_episodes": 0}
        return train(agent, env, out=out, overrides=overrides, quiet=True)

    summary = learn("offline", 30)
    assert (summary.agent_steps, summary.updates, summary.replay_size) == (0, 30, 160)
    original, copied = runs.saved_replay("online"), runs.saved_replay("offline")
    for name in "steps.action", "steps.timestep.observation", "steps.timestep.step_type", "steps.timestep.discount":
        np.testing.assert_array_equal(copied[name], original[name][:, -40:])

    learn("longer", 45)
    with zipfile.ZipFile("steps.npz") as whole, zipfile.ZipFile("edited.npz", "w") as edited:
        for name in whole.namelist():
            with edited.open(name, "w") as member:
                is_edited = name == "0/step_type.npy"
                np.save(member, np.full((4, 1), 3)) if is_edited else member.write(whole.read(name))
    for arguments, message in [
        ({"agent": "muzero"}, "cannot learn from a data set"),
        ({"env": "cartpole"}, "other observations or actions"),
        ({"data": "online/config.json"}, "not a whole data set"),
        ({"data": "nowhere.npz"}, "is not a file"),
        ({"data": "edited.npz"}, "0/step_type cannot be 3"),
    ]:
        with pytest.raises(UsageError, match=message):
            learn("refused", 5, **arguments)
    with pytest.raises(UsageError, match="already exists"):
        export_replay("online", "steps.npz")
    Path("steps.npz").unlink()
    assert resume("offline", overrides={"loop.final_updates": 45}, quiet=True).updates == 45
    np.testing.assert_equal(runs.saved_agent("offline"), runs.saved_agent("longer"))
    assert not Path("refused").exists()


def test_metrics_go_to_weights_and_biases_only_when_asked(monkeypatch):
    sent, wandb = [], types.ModuleType("wandb")
    remote = mock.MagicMock(log=sent.append)
    remote.__enter__.return_value = remote
    wandb.__spec__, wandb.init = importlib.machinery.ModuleSpec("wandb", None), lambda project, **_: remote
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    train(TINY_AGENT, COUNTING_POOL, steps=100, out="run", overrides=SMALL_LOOP, quiet=True)
    assert sent == []
    resume("run", steps=200, overrides={"loop.wandb": "project"}, quiet=True)
    assert sent[:-1] == runs.rows("run", "metrics")[1 - len(sent) :] and "return/eval" in sent[-1]
