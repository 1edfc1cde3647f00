import jax
import pytest

from planax.envs import LAST, UsageError, check_env, make


@pytest.mark.parametrize("game", ["tic_tac_toe", "minatar-breakout"])
def test_conforms(game):
    check_env(make(f"pgx/{game}"), steps=30)


def test_the_starter_is_player_zero_and_the_mover_gets_the_reward():
    env = make("pgx/tic_tac_toe")
    reset, step, starters = jax.jit(env.reset), jax.jit(env.step), set()
    for seed in range(6):
        state, timestep = reset(jax.random.key(seed))
        starters.add(int(state.starter))
        for move, cell in enumerate([0, 3, 1, 4, 8, 5]):  # the second player completes the middle row
            assert timestep.observation["to_play"] == move % 2
            state, timestep = step(state, jax.random.key(0), cell)
        assert (timestep.step_type, timestep.reward, timestep.discount) == (LAST, 1, 0)
    assert starters == {0, 1}


def test_refuses_an_unknown_game_and_more_than_two_players():
    with pytest.raises(UsageError, match="pgx/connect_four"):
        make("pgx/connect4")
    with pytest.raises(UsageError, match="3 players"):
        make("pgx/sparrow_mahjong")
