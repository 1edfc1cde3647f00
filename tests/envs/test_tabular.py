import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from helpers.mdps import dense
from planax.envs import TabularMDP, UsageError, check_env, make
from planax.envs.tasks import rooms
from planax.envs.tasks.hanoi import hanoi
from planax.envs.tasks.inventory import MEAN_DEMANDS, VARIANCES, Inventory, InventoryState
from planax.envs.tasks.maze import maze, read_map
from planax.envs.tasks.random_mdp import random_mdp

KEY = jax.random.key(0)


@given(st.integers(1, 6), st.integers(1, 3), st.integers(1, 4), st.integers(0, 99))
def test_every_form_holds_the_same_mdp(states, actions, successors, seed):
    mdp = random_mdp(states, actions, successors, seed).mdp
    transitions = dense(mdp)
    by_action = [scipy.sparse.coo_array(transitions[:, action]) for action in range(actions)]
    for other in (
        mdp,
        TabularMDP.from_dense(transitions, np.broadcast_to(mdp.rewards[..., None], transitions.shape)),
        TabularMDP.from_scipy(mdp.to_scipy(), mdp.rewards),
        TabularMDP.from_scipy(by_action, mdp.rewards),
    ):
        other.validate()
        np.testing.assert_allclose(other.dense(), transitions)
        np.testing.assert_allclose(other.rewards, mdp.rewards)


def test_terminal_states_may_be_a_mask_of_zeros_and_ones():
    mdp = TabularMDP.from_dense(np.full((2, 1, 2), 0.5), np.ones((2, 1)), terminal=[0, 1])
    assert mdp.terminal.tolist() == [False, True]


def test_a_function_is_tabulated():
    def outcomes(state, action):
        return jnp.stack([state, (state + action) % 3]), jnp.array([0.25, 0.75]), jnp.array([0.0, 4.0]) * action

    mdp = TabularMDP.from_function(outcomes, 3, 2, terminal=[0])
    assert dense(mdp)[:, 1].tolist() == [[0, 0, 0], [0, 0.25, 0.75], [0.75, 0, 0.25]]
    assert mdp.rewards.tolist() == [[0, 0], [0, 3], [0, 3]]
    with pytest.raises(UsageError, match="more than the limit"):
        TabularMDP.from_function(outcomes, 10**9, 2)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("probabilities", [0.5, 0.4], "state 2, action 1: the probabilities sum to 0.9, not 1"),
        ("probabilities", [0.5, 0.6], "state 2, action 1: the probabilities sum to 1.1, not 1"),
        ("probabilities", [1.5, -0.5], "state 2, action 1: a probability is -0.5"),
        ("probabilities", [np.nan, 1], "state 2, action 1: a probability is nan"),
        ("next_states", [0, 3], "state 2, action 1: the next state 3 is not among the states 0 to 2"),
        ("next_states", [-1, 0], "state 2, action 1: the next state -1"),
        ("next_states", [2**32, 0], "state 2, action 1: the next state 4294967296"),
        ("rewards", np.nan, "state 2, action 1: the reward is nan"),
        ("available", False, "state 2 has no available action"),
    ],
)
def test_a_bad_entry_is_named(name, value, message):
    arrays = {
        "next_states": np.zeros((3, 2, 2), int),
        "probabilities": np.full((3, 2, 2), 0.5),
        "rewards": np.zeros((3, 2)),
        "available": np.tile([False, True], (3, 1)),
    }
    arrays[name][2, 1] = value
    with pytest.raises(UsageError, match=message):
        TabularMDP.from_sparse(**arrays).validate()


def test_a_changed_copy_is_checked_again():
    mdp = random_mdp().mdp
    with pytest.raises(ValueError, match="read-only"):
        mdp.probabilities[0] = 0
    with pytest.raises(UsageError, match=r"sum to 0\.5"):
        mdp.replace(probabilities=mdp.probabilities / 2).validate()


def test_wrong_shapes_and_lopsided_rows_are_refused():
    with pytest.raises(UsageError, match=r"\[states, actions, states\], not \[2, 3, 3\]"):
        TabularMDP.from_dense(np.ones((2, 3, 3)) / 3, np.zeros((3, 2)))
    with pytest.raises(UsageError, match=r"rewards must have shape \[3, 2\]"):
        TabularMDP.from_dense(np.ones((3, 2, 3)) / 3, np.zeros((2, 3)))
    rows = scipy.sparse.vstack([np.full((1, 20_000), 1 / 20_000), scipy.sparse.eye_array(19_999, 20_000)])
    with pytest.raises(UsageError, match="state 0, action 0 has 20,000 successors"):
        TabularMDP.from_scipy(rows, np.zeros((20_000, 1)))


@pytest.mark.parametrize("name", ["four_rooms", "hanoi", "inventory"])
def test_tasks_conform(name):
    check_env(make(name), steps=110)


def test_tasks_have_their_published_sizes():
    assert [make(name).mdp.num_states for name in ("maze", "four_rooms", "nine_rooms", "hanoi")] == [47, 104, 93, 27]
    assert rooms.nine_rooms(3).mdp.num_states == 9 * 93 + 12 * 3
    assert dense(hanoi(2, slip=0.4).mdp)[1, 0, [0, 2, 7]].tolist() == pytest.approx([0.6, 0.2, 0.2])


def test_an_env_samples_its_mdp():
    env = maze("S.G\n.#H", slip=0.3, stay=0.1, step_reward=-1, goal_reward=5)
    keys = jax.random.split(KEY, 20_000)
    following, rewards, ended = jax.device_get(jax.jit(jax.vmap(lambda key: env.sample(key, 1, 1)))(keys))
    np.testing.assert_allclose(dense(env.mdp)[1, 1], [0.1, 0.3, 0.6, 0, 0])
    np.testing.assert_allclose(np.bincount(following, minlength=5) / len(keys), dense(env.mdp)[1, 1], atol=0.015)
    assert (ended == (following == 2)).all() and (rewards == np.where(ended, 4, -1)).all()


def test_the_blocking_maze_changes_on_time():
    env, up, right = rooms.blocking_maze(change_at=20, time_limit=40), 0, 1
    short_way = np.array([right] * 5 + [up] * 5)

    def step(state, action):
        state, timestep = env.step(state, KEY, action)
        return state, timestep

    timesteps = jax.lax.scan(step, env.reset(KEY)[0], np.tile(short_way, 4))[1]
    assert np.flatnonzero(timesteps.reward).tolist() == [9, 19]
    assert np.flatnonzero(timesteps.step_type == 2).tolist() == [39]


def test_maps_as_people_type_them():
    for text in ("\n  s.x\r\n  fhg  \r\n\r\n", "S . #\n. H G", "S #\n HG"):
        assert read_map(text).tolist() == [list("S.#"), list(".HG")]
    for text, message in (("S.\n.?", "line 2 of the map has '[?]'"), ("S.G\n..", "line 2 of the map has 2 cells")):
        with pytest.raises(UsageError, match=message):
            read_map(text)


def test_an_inventory_round_worked_by_hand():
    def amounts(*first):
        return np.pad(np.float32(first), (0, 8 - len(first)))

    step = jax.jit(jax.vmap(Inventory().step, (None, 0, None)))
    state = InventoryState(amounts(3, 480, 0), amounts(5, 10, 1), np.int32(30))
    following, timestep = step(state, jax.random.split(KEY, 4000), amounts(20, 0, 15, 4))
    assert following.stock[0].tolist() == amounts(20, 470, 10).tolist()
    assert timestep.reward[0] == -(8 + 20 + 15 + 2 * 4) - (2 + 10 * 3)
    assert MEAN_DEMANDS[6, [0, 3]].tolist() == pytest.approx([8, 4])
    demand, rarely_zero = np.asarray(following.demand), MEAN_DEMANDS[6] > 4.5
    np.testing.assert_allclose(demand.mean(0)[rarely_zero], MEAN_DEMANDS[6, rarely_zero], atol=0.1)
    np.testing.assert_allclose(demand.var(0)[rarely_zero], VARIANCES[rarely_zero] + 1 / 12, atol=0.2)
