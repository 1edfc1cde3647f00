import functools
import runpy
import subprocess
import sys
from pathlib import Path

import imageio.v3 as imageio
import jax
import pytest

from helpers import runs
from helpers.fake_runs import write_run
from planax import launch
from planax.launch.config.run_config import new_config
from planax.launch.loop.plan import make_plan

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_gumbel_muzero_learns_the_shortest_way_through_a_users_corridor(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)  # this one really learns
    printed = subprocess.check_output([sys.executable, EXAMPLES / "own_environment.py"], text=True)
    assert printed == "actions: [1 1 1 1 1]\n"


@pytest.fixture
def run_briefly(monkeypatch):
    """Runs an example for a few updates of a very small model, and returns the summary of its training."""

    def run(name, stand_in=None):
        train, summaries = launch.train, []

        def shortened(agent, env, **_):
            overrides = runs.SMALL_LOOP if stand_in else runs.SMALL_MUZERO
            summaries.append(train(stand_in or agent, env, steps=200, overrides=overrides, quiet=True))

        monkeypatch.setattr(launch, "train", shortened)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert summaries[0].updates > 0
        return summaries[0]

    return run


def test_a_search_never_plays_an_action_that_a_gymnasium_environment_masks(run_briefly):
    assert -9 <= run_briefly("gymnasium_environment.py").mean_return <= -1  # its `step` asserts as much


def test_a_dm_env_environment_trains(run_briefly):
    episodes = runs.rows(run_briefly("dm_env_environment.py", runs.TINY_AGENT).directory)
    assert {(episode["length"], episode["return"]) for episode in episodes} == {(1, 0), (1, 1)}


def test_a_gymnax_environment_trains(run_briefly):
    pytest.importorskip("gymnax")
    episodes = runs.rows(run_briefly("gymnax_environment.py", runs.TINY_AGENT).directory)
    assert episodes and all(episode["length"] == episode["return"] for episode in episodes)


def test_a_users_network_takes_the_place_of_the_built_in_one():
    recipe = runpy.run_path(str(EXAMPLES / "own_network.py"))["gated_muzero"]
    plan = make_plan(new_config(recipe, "catch", None, None, 0, {"agent.width": 7}))  # traces acting and learning
    shapes = {
        jax.tree_util.keystr(path): leaf.shape for path, leaf in jax.tree.leaves_with_path(plan.agent_state.params)
    }
    assert [shape for name, shape in shapes.items() if "representation" in name] == [(14,), (50, 14)]


def test_the_sweep_example_finds_its_finished_runs_and_reports_them(monkeypatch, capsys):
    for simulations, seed, score in (2, 0, -0.6), (2, 1, 0.2), (8, 0, 1), (8, 1, 1):
        folder = f"runs/classic/gumbel_muzero,agent.simulations={simulations}/catch/seed{seed}"
        overrides = {"agent.simulations": simulations}
        write_run(folder, "catch", score, agent="gumbel_muzero", seed=seed, steps=32_000, overrides=overrides)
    monkeypatch.setattr(launch, "sweep", functools.partial(launch.sweep, dry_run=True))
    runpy.run_path(str(EXAMPLES / "sweep_and_report.py"), run_name="__main__")
    printed = capsys.readouterr()
    assert "0 of 4 to run" in printed.err and printed.out.splitlines() == [
        "gumbel_muzero (agent.simulations=2): IQM 25% [0, 50]",
        "gumbel_muzero (agent.simulations=8): IQM 100% [100, 100]",
    ]


def test_a_trained_agent_is_filmed_drawn_exported_and_learned_from(monkeypatch, capsys):
    train, summaries = launch.train, []

    def shortened(agent, env, overrides=None):
        offline = overrides and overrides | {"loop.final_updates": 3}
        settings = (offline or {}) | runs.SMALL_MUZERO | {"loop.eval_episodes": 0, "agent.batch_rounds": False}
        summaries.append(train(agent, env, steps=None if offline else 200, out=str(len(summaries)), overrides=settings))
        return summaries[-1]

    monkeypatch.setattr(launch, "train", shortened)
    runpy.run_path(str(EXAMPLES / "after_training.py"), run_name="__main__")
    own, exported, _ = (line.split()[1] for line in capsys.readouterr().out.splitlines())
    assert own == exported and (summaries[1].agent_steps, summaries[1].updates) == (0, 3)
    assert len(imageio.imread("0/episode.gif", index=None)) == 10 and imageio.imread("0/tree.png").std() > 0
