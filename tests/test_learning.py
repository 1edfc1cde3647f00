"""Whole runs with default settings: `make test-learning`. Each prints every seed's result."""

import jax
import numpy as np
import pytest

from planax.envs import LAST, make
from planax.launch import load_policy, train

pytestmark = pytest.mark.learning

# agent, environment, the evaluation mean to reach, seeds that must reach it, seeds
CASES = [
    ("muzero", "cartpole", 475, 4, 5),
    ("gumbel_muzero", "cartpole", 475, 4, 5),
    ("muzero_reanalyze", "cartpole", 475, 2, 3),
    ("muzero", "catch", 0.9, 2, 3),
    ("gumbel_muzero", "catch", 0.9, 2, 3),
    ("muzero_reanalyze", "catch", 0.9, 1, 1),
    ("dreamer_v3", "catch", 0.9, 2, 3),
    ("dreamer_v3", "cartpole", 475, 2, 3),
    ("dreamer_v3", "pendulum", -250, 2, 3),
    ("dreamer_v2", "catch", 0.9, 2, 3),
    ("dreamer_v1", "pendulum", -250, 2, 3),
    ("planet", "pendulum", -250, 2, 3),
]


@pytest.mark.parametrize(("agent", "env", "target", "needed", "seeds"), CASES)
def test_learns(agent, env, target, needed, seeds):
    runs = [train(agent, env, seed=seed, quiet=True) for seed in range(seeds)]
    print(f"\n{agent} {env}:", ", ".join(f"{run.mean_return:.1f} in {run.seconds:.0f} s" for run in runs))
    assert sum(run.mean_return >= target for run in runs) >= needed


@pytest.mark.parametrize("agent", ["muzero", "gumbel_muzero"])
def test_self_play_beats_random_play_at_tic_tac_toe(agent):
    env, random = make("pgx/tic_tac_toe"), np.random.default_rng(0)
    run = train(agent, "pgx/tic_tac_toe", quiet=True)
    policy, reset, step, results = load_policy(run.directory), jax.jit(env.reset), jax.jit(env.step), []
    for game in range(200):
        state, timestep = reset(key := jax.random.key(game))
        while timestep.step_type != LAST:
            ours = timestep.observation["to_play"] == game % 2
            action = policy(timestep) if ours else random.choice(np.flatnonzero(timestep.observation["legal_actions"]))
            state, timestep = step(state, key, np.int32(action))
        results.append(int(timestep.reward) * (1 if ours else -1))
    print(f"\n{agent} tic-tac-toe: won {results.count(1)}, lost {results.count(-1)} of 200, in {run.seconds:.0f} s")
    assert results.count(1) >= 140 and results.count(-1) <= 20
