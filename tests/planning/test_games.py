"""Search in the true simulator, matches and Elo."""

import math

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from dm_env import specs
from scipy import stats

from helpers.tic_tac_toe import move_values, values_on
from planax.envs import make, restart, transition
from planax.envs.revealed import Revealed
from planax.planning import muzero_policy
from planax.planning.matches import (
    Memoryless,
    Record,
    elo_difference,
    mcts_player,
    play_match,
    random_moves,
    random_player,
)
from planax.planning.search.qtransforms import IMPOSSIBLE, qtransform_by_outcome
from planax.planning.search.rollouts import GameTree

KEY = jax.random.key(0)


def after_random_moves(env, games, moves):
    def play(carry, key):
        return jax.vmap(env.step, (0, None, 0))(carry[0], key, random_moves(key, carry[1].observation)), None

    return jax.lax.scan(play, jax.vmap(env.reset)(jax.random.split(KEY, games)), jax.random.split(KEY, moves))[0]


def test_with_exact_values_search_picks_a_minimax_move_and_never_an_illegal_one():
    env, table = make("pgx/tic_tac_toe"), np.zeros(3**9, np.float32)

    def visit(mine, theirs):
        code = sum(3**cell for cell in mine) + sum(2 * 3**cell for cell in theirs)
        if code not in seen:
            seen.add(code)
            table[code] = max(move_values(mine, theirs).values(), default=0)
            for cell in move_values(mine, theirs):
                visit(theirs, mine | {cell})

    seen = set()
    visit(frozenset(), frozenset())

    def exact(params, key, state, timestep):
        observation = timestep.observation
        codes = (observation["board"] @ jnp.array([1, 2])).reshape(-1, 9) @ 3 ** jnp.arange(9)
        return 3.0 * ~observation["legal_actions"], jnp.asarray(table)[codes]  # the prior favours what is illegal

    @jax.jit
    def search():
        game, (state, timestep) = GameTree(env, exact), after_random_moves(env, 64, 3)
        root, invalid = game.root(None, KEY, state, timestep), ~timestep.observation["legal_actions"]
        options = {"qtransform": qtransform_by_outcome, "dirichlet_fraction": 0.0, "temperature": 0.0}
        output = muzero_policy(None, KEY, root, game.recurrent, 200, invalid, **options)
        return timestep.observation["board"], output.action, output.search_tree.replace(embeddings=None)

    boards, actions, tree = jax.device_get(search())
    assert all(
        values_on(board)[action] == max(values_on(board).values())
        for board, action in zip(boards, actions, strict=True)
    )
    impossible = tree.children_prior_logits == IMPOSSIBLE
    assert impossible[:, 1:].any() and not tree.children_visits[impossible].any()


class Relay:
    """One action. Players 0, 0, 1 and 0 move in turn and are paid 1, 2, 4 and 8."""

    def observation_spec(self):
        return {"to_play": specs.Array((), np.int8)}

    def reset(self, key):
        return jnp.int32(0), restart({"to_play": jnp.int8(0)})

    def step(self, time, key, action):
        return time + 1, transition({"to_play": (time == 1).astype(jnp.int8)}, 2.0**time, time == 3)


def test_backups_follow_whose_turn_it_is_and_stop_at_the_end():
    game = GameTree(Relay(), lambda params, key, time, seen: (jnp.zeros((1, 1)), jnp.full(1, 100.0)), discount=0.5)
    state, timestep = jax.vmap(Relay().reset)(KEY[None])
    tree = muzero_policy(None, KEY, game.root(None, KEY, state, timestep), game.recurrent, 5).search_tree
    whole = 1 + 2 / 2 - 4 / 4 + 8 / 8
    returns = [100, 1 + 100 / 2, 1 + 2 / 2 - 100 / 4, 1 + 2 / 2 - 4 / 4 + 100 / 8, whole, whole]
    assert tree.node_values[0, 0] == pytest.approx(np.mean(returns))


class Nim:
    """Take one or two of 7 stones, and win by taking the last. Played on from there, it never ends again."""

    def reset(self, key):
        return (jnp.int32(7), jnp.int8(0)), restart({"legal_actions": jnp.ones(2, bool), "to_play": jnp.int8(0)})

    def step(self, state, key, action):
        stones, mover = state[0] - 1 - action, 1 - state[1]
        observation = {"legal_actions": jnp.arange(2) < stones, "to_play": mover}
        return (stones, mover), transition(observation, stones == 0, stones == 0)


def test_rollout_mcts_wins_every_won_game_and_never_plays_on_after_the_end():
    returns = jax.jit(lambda: play_match(Nim(), (mcts_player(Nim(), 200), random_player()), (None, None), KEY, 32))()
    assert (returns[0] == 1).all() and returns[1].mean() > 0.4  # perfect play wins 7 of 8 as the second player


def test_noise_keeps_its_share_where_few_actions_are_valid():
    root = mctx.RootFnOutput(
        prior_logits=jnp.zeros((200, 50)).at[:, 0].set(30), value=jnp.zeros(200), embedding=jnp.zeros(200)
    )

    def still(params, key, action, embedding):
        return mctx.RecurrentFnOutput(
            reward=embedding, discount=embedding, prior_logits=root.prior_logits, value=embedding
        ), embedding

    invalid = jnp.broadcast_to(jnp.arange(50) > 1, (200, 50))
    tree = jax.jit(lambda: muzero_policy(None, KEY, root, still, 1, invalid, valid_noise=True).search_tree)()
    assert jax.nn.softmax(tree.children_prior_logits[:, 0])[:, 1].mean() == pytest.approx(0.25 / 2, abs=0.02)


def test_equal_players_split_each_pair_of_games_that_share_an_opening():
    env, lowest = (
        make("pgx/tic_tac_toe"),
        Memoryless(lambda params, key, state, seen: seen.observation["legal_actions"].argmax(-1)),
    )
    returns = jax.jit(lambda: play_match(env, (lowest, lowest), (None, None), KEY, 32, opening=3))()
    assert (returns[0] == -returns[1]).all() and set(returns[0].tolist()) >= {-1, 1}


def test_elo_and_its_interval():
    record, wilson = Record.of([1] * 75 + [-1] * 25), stats.binomtest(75, 100).proportion_ci(method="wilson")
    assert record.elo == pytest.approx(400 * math.log10(3)) == Record(50, 50, 0).elo
    assert record.elo_interval == pytest.approx((elo_difference(wilson.low), elo_difference(wilson.high)))
    low, high = Record(20, 0, 0).elo_interval
    assert 200 < low < 400 and high == Record(20, 0, 0).elo == math.inf == -Record(0, 0, 20).elo


@pytest.mark.parametrize("game", ["tic_tac_toe", "connect_four"])
def test_a_turned_game_is_the_same_game_and_its_state_survives_packing(game):
    env = Revealed(make(f"pgx/{game}"))
    cells, actions = env.symmetries

    @jax.jit
    def boards(moves):
        def play(timestep, action):
            return env.step(env.state_of(timestep.observation), KEY, action)[1], None

        return jax.vmap(lambda moves: jax.lax.scan(play, env.reset(KEY)[1], moves)[0].observation["board"])(moves)

    turned = np.asarray(boards(np.argsort(actions)[:, [0, 1, 5, 6]])).reshape(*cells.shape, 2)
    assert turned[0].sum() == 4 and len(np.unique(turned, axis=0)) == len(cells)
    np.testing.assert_array_equal(turned, turned[0][cells])


@pytest.mark.parametrize(("terminates", "expected"), [(False, 100), (True, 0)])
def test_search_past_a_time_limit_keeps_the_last_value_and_past_a_termination_none(terminates, expected):
    class OneStep:
        def step(self, state, key, action):
            return state, transition(state, 0.0, terminates, True)

    game = GameTree(OneStep(), lambda *_: (jnp.zeros((1, 2)), jnp.full(1, 100.0)))
    root = game.root(None, KEY, jnp.zeros(1), jax.vmap(restart)(jnp.zeros(1)))
    tree = muzero_policy(None, KEY, root, game.recurrent, 12, dirichlet_fraction=0.0).search_tree
    assert tree.summary().qvalues.tolist() == [[expected] * 2]
