import importlib
import subprocess
import sys

import numpy as np
import pytest

from planax.envs import FIRST, LAST, Specs, UsageError, check_env, make
from planax.envs.adapters import atari, dmc
from planax.envs.adapters.settings import AtariSettings, DmcSettings

SEEDS = np.arange(2, dtype=np.int32)


def play(pool, actions, ticks):
    pool.reset()
    return [pool.step(np.array(actions)) for _ in range(ticks)]


@pytest.mark.parametrize(
    "name",
    [
        "atari/pong",
        "dmc/walker_walk",
        "envpool/CartPole-v1",
        "envpool/Pendulum-v1",
        "envpool/FrozenLake-v1",
        "envpool/MiniGrid-Empty-5x5-v0",
        "envpool/Hopper-v4",
    ],
)
def test_conforms(name):
    check_env(make(name), steps=210)


@pytest.mark.parametrize(
    ("name", "settings", "actions", "length"),
    [
        ("envpool/Pendulum-v1", None, [[0.0], [0.0]], 200),
        ("atari/pong", AtariSettings(max_frames=80), [0, 0], 20),
        ("dmc/cartpole_balance", DmcSettings(), [[0.0], [0.0]], 1000),
        ("dmc/cartpole_balance", DmcSettings(action_repeat=3), [[0.0], [0.0]], 334),
    ],
)
def test_a_time_limit_keeps_the_discount_and_the_reset_pays_nothing(name, settings, actions, length):
    *before, last, first = play(make(name, settings)(SEEDS), actions, length + 1)
    assert all((timestep.step_type != LAST).all() for timestep in before)
    assert (last.step_type == LAST).all() and (last.discount == 1).all()
    assert (first.step_type == FIRST).all() and (first.reward == 0).all()


def test_a_termination_has_discount_zero():
    timesteps = play(make("envpool/CartPole-v1")(SEEDS), [1, 1], 15)
    assert next(t.discount[0] for t in timesteps if t.step_type[0] == LAST) == 0


def test_dmc_action_repeat_sums_the_same_control_steps():
    single = play(make("dmc/cartpole_swingup")(SEEDS), [[0.3], [-0.2]], 12)
    triple = play(make("dmc/cartpole_swingup", DmcSettings(action_repeat=3))(SEEDS), [[0.3], [-0.2]], 4)
    for index, timestep in enumerate(triple):
        np.testing.assert_equal(timestep.observation, single[3 * index + 2].observation)
        np.testing.assert_allclose(timestep.reward, sum(t.reward for t in single[3 * index : 3 * index + 3]))


@pytest.mark.parametrize(
    ("task", "size"),
    [("walker_walk", 24), ("quadruped_walk", 78), ("finger_spin", 9), ("humanoid_walk", 67), ("cup_catch", 8)],
)
def test_dmc_observations_have_dm_controls_size(task, size):
    observation = make(f"dmc/{task}")(SEEDS).reset().observation
    assert sum(array[0].size for array in observation.values()) == size


def test_names_follow_the_benchmarks_spelling():
    assert {"pong", "ms_pacman", "up_n_down", "kung_fu_master"} < set(atari.games())
    assert {"ball_in_cup_catch", "humanoid_cmu_run", "swimmer_swimmer6"} < set(dmc.tasks())
    assert make("atari/MsPacman")(SEEDS).action_spec().num_values == 9


def test_atari_gives_single_frames_with_channels_last():
    pool = make("atari/pong", AtariSettings(size=64, grey=False, full_actions=True, noop_max=0))(SEEDS)
    assert pool.reset().observation.shape == (2, 64, 64, 3)
    assert (Specs.of(pool).action.num_values, Specs.of(pool).action_repeat) == (18, 4)
    with pytest.raises(ValueError, match="from 0 to 17"):
        pool.step(np.array([0, 18]))


def test_lives_end_episodes_and_the_score_is_the_unclipped_whole_game():
    pool = make("atari/space_invaders", AtariSettings(life_loss=True, clip_rewards=True))(SEEDS[:1])
    pool.reset()
    random, ends, clipped, raw, game_over = np.random.default_rng(0), [], 0, 0, False
    while not game_over:
        timestep = pool.step(random.integers(6, size=1))
        clipped, raw, game_over = (
            clipped + timestep.reward[0],
            raw + pool.score().reward[0],
            pool.score().game_over[0],
        )
        assert abs(timestep.reward[0]) <= 1
        ends += [timestep.discount[0]] * int(timestep.step_type[0] == LAST)
    assert ends == [0, 0, 0]
    assert raw >= 5 * clipped > 0  # an invader is worth at least 5
    low, high = pool._info["ram"][0, [0x68, 0x66]]  # the score on the screen, in binary-coded decimal
    assert raw == int(f"{high:x}{low:02x}")


def test_the_time_limit_spans_lives_and_ends_the_game_even_as_a_life_is_lost():
    def ends(steps):
        pool = make("atari/breakout", AtariSettings(life_loss=True, max_frames=4 * steps))(SEEDS[:1])
        pool.reset()
        found, taken = [], 0
        while not any(game_over for *_, game_over in found):
            timestep = pool.step(np.array([1]))
            taken += timestep.step_type[0] != FIRST
            found += [(taken, timestep.discount[0], pool.score().game_over[0])] * int(timestep.step_type[0] == LAST)
        return found

    *lives, last = ends(70)
    assert last == (70, 1, True) and {life[1:] for life in lives} == {(0, False)}
    assert ends(lives[0][0]) == [(lives[0][0], 1, True)]


def test_evaluation_plays_whole_games_with_their_own_rewards():
    training = AtariSettings(life_loss=True, clip_rewards=True, train_frames=400, sticky=0.25)
    assert training.for_evaluation() == AtariSettings(sticky=0.25)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("atari/pongg", "Did you mean 'atari/pong'"),
        ("dmc/walker_wlk", "Did you mean 'dmc/walker_walk'"),
        ("envpool/Cartpole", "Did you mean 'envpool/CartPole"),
        ("envpool/ConnectFour-v1", "several players"),
    ],
)
def test_refuses_by_name(name, message):
    with pytest.raises(UsageError, match=message):
        make(name)(SEEDS)


def test_a_missing_system_library_gets_the_install_command(monkeypatch):
    open_pool = make("atari/pong")

    def fail(name):
        raise ImportError("libEGL.so.1: cannot open shared object file")

    monkeypatch.setattr(importlib, "import_module", fail)
    with pytest.raises(UsageError, match="apt-get install libegl1 libopengl0"):
        open_pool(SEEDS)


def test_envpool_and_pgx_load_only_on_use():
    code = "import sys, planax.launch.launcher; assert not {'envpool', 'pgx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
