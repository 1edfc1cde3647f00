"""Whole runs with default settings: `make test-learning`. Each prints every seed's result."""

import json
import os
from pathlib import Path

import pytest

from helpers import runs
from helpers.tic_tac_toe import games_lost
from planax.envs.tasks.gamble import PASS, PLAY
from planax.launch import load_policy, match, train

pytestmark = pytest.mark.learning

# agent, environment, the evaluation mean to reach, seeds that must reach it, seeds
CASES = [
    ("muzero", "cartpole", 475, 4, 5),
    ("gumbel_muzero", "cartpole", 475, 4, 5),
    ("muzero_reanalyze", "cartpole", 475, 2, 3),
    ("muzero", "catch", 0.9, 2, 3),
    ("gumbel_muzero", "catch", 0.9, 2, 3),
    ("muzero_reanalyze", "catch", 0.9, 2, 3),
    ("sampled_muzero", "pendulum", -250, 2, 3),
    ("efficientzero_v2", "pendulum", -250, 2, 3),
    ("efficientzero", "cartpole", 475, 2, 3),
    ("stochastic_muzero", "pgx/2048", 1500, 2, 3),  # random play scores about 1,100
    ("r2d2", "cartpole", 475, 2, 3),
    ("dqn", "cartpole", 475, 2, 3),
    ("dreamer_v3", "catch", 0.9, 2, 3),
    ("dreamer_v3", "cartpole", 475, 2, 3),
    ("dreamer_v3", "pendulum", -250, 2, 3),
    ("dreamer_v2", "catch", 0.9, 2, 3),
    ("dreamer_v1", "pendulum", -250, 2, 3),
    ("planet", "pendulum", -250, 2, 3),
]


@pytest.mark.parametrize(("agent", "env", "target", "needed", "seeds"), CASES)
def test_learns(agent, env, target, needed, seeds):
    done = [train(agent, env, seed=seed, quiet=True) for seed in range(seeds)]
    print(f"\n{agent} {env}:", ", ".join(f"{run.mean_return:.1f} in {run.seconds:.0f} s" for run in done))
    assert sum(run.mean_return >= target for run in done) >= needed


def three_seeds(agent, env):
    return [train(agent, env, seed=seed, quiet=True).directory for seed in range(3)]


@pytest.mark.parametrize("agent", ["alphazero", "alphago_zero", "gumbel_muzero"])
def test_never_loses_tic_tac_toe_against_any_optimal_reply(agent):
    results = [games_lost(load_policy(run), only_optimal=True) for run in three_seeds(agent, "pgx/tic_tac_toe")]
    print(f"\n{agent} lost", ", ".join(f"{lost} of {played}" for lost, played in results))
    assert sum(lost == 0 for lost, _ in results) >= 2


def test_muzero_beats_random_play_at_tic_tac_toe():
    record = match(train("muzero", "pgx/tic_tac_toe", quiet=True).directory, "random")["random"]
    print(f"\nmuzero: {record}")
    assert record.wins >= 140 and record.losses <= 20


def test_alphagos_search_beats_each_of_its_stages():
    stages = "supervised", "rollout", "reinforced", "value"
    records = [match(run, stages, games=400) for run in three_seeds("alphago", "pgx/tic_tac_toe")]
    print("", *records, sep="\n")
    assert sum(all(record.elo_interval[0] > 0 for record in seed.values()) for seed in records) >= 2


def test_stochastic_muzero_gambles_optimally():
    policies = [
        [int(policy(seen)) for seen in range(4)]
        for policy in map(load_policy, three_seeds("stochastic_muzero", "gamble"))
    ]
    print("\n", policies)
    assert policies.count([PLAY, PASS, PASS, PLAY]) >= 2


@pytest.mark.parametrize("agent", ["gumbel_muzero", "dreamer_v3"])
def test_learns_on_eight_devices(agent):
    runs.finish(
        runs.start("train", agent, "cartpole", "--out=run", env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"}), 3600
    )
    print(f"\n{agent} on 8 devices:", result := json.loads(Path("run/summary.json").read_text())["mean_return"])
    assert result >= 475
