import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from planax.envs import LAST, MID, check_env, make
from planax.envs.tasks.cartpole import CartPoleState
from planax.envs.tasks.mountain_car import MountainCarState
from planax.envs.tasks.pendulum import PendulumState

KEY = jax.random.key(0)


@pytest.mark.parametrize("name", ["cartpole", "pendulum", "catch", "mountain_car", "gamble"])
def test_conforms(name):
    check_env(make(name), steps=210)


def test_cartpole_follows_gymnasium():
    ours, theirs = jax.jit(make("cartpole").step), gymnasium.make("CartPole-v1")
    random, falls = np.random.default_rng(0), 0
    observation, _ = theirs.reset(seed=0)
    for action in random.integers(2, size=500):
        _, timestep = ours(CartPoleState(observation, 0), KEY, action)
        observation, reward, terminated, _, _ = theirs.step(action)
        np.testing.assert_allclose(timestep.observation, observation, atol=1e-5)
        assert (timestep.reward, timestep.discount) == (reward, 1 - terminated)
        assert timestep.step_type == (LAST if terminated else MID)
        if terminated:
            falls, observation = falls + 1, theirs.reset()[0]
    assert falls > 10


def test_pendulum_follows_gymnasium():
    ours, theirs = jax.jit(make("pendulum").step), gymnasium.make("Pendulum-v1")
    theirs.reset(seed=0)
    for time, action in enumerate(np.random.default_rng(0).uniform(-3, 3, (200, 1)).astype(np.float32)):
        _, timestep = ours(PendulumState(*jnp.array(theirs.unwrapped.state), time), KEY, action)
        observation, reward, _, truncated, _ = theirs.step(action)
        np.testing.assert_allclose(timestep.observation, observation, atol=1e-4)
        np.testing.assert_allclose(timestep.reward, reward, atol=1e-4)
        assert (timestep.step_type == LAST, timestep.discount) == (truncated, 1)
    assert truncated


def test_mountain_car_follows_gymnasium_into_the_left_wall_and_up_to_the_goal():
    ours, theirs = jax.jit(make("mountain_car").step), gymnasium.make("MountainCar-v0")
    observation, terminated, leftmost = theirs.reset(options={"low": -0.55, "high": -0.55})[0], False, 0
    while not terminated:
        action = 2 * int(observation[1] >= 0)
        _, timestep = ours(MountainCarState(observation, 0), KEY, action)
        observation, reward, terminated, _, _ = theirs.step(action)
        # Gymnasium's car runs on past the goal, where Sutton and Barto's stops.
        np.testing.assert_allclose(timestep.observation, np.minimum(observation, 0.5), atol=1e-6)
        assert (timestep.reward, timestep.discount) == (reward, 1 - terminated)
        leftmost = min(leftmost, observation[0])
    assert leftmost == np.float32(-1.2)


def test_cartpole_time_limit_keeps_the_discount():
    _, timestep = make("cartpole").step(CartPoleState(jnp.zeros(4), 499), KEY, 0)
    assert (timestep.step_type, timestep.discount) == (LAST, 1)


@pytest.mark.parametrize(("chase", "reward"), [(1, 1), (-1, -1)])
def test_catch_pays_for_a_catch_and_charges_for_a_miss(chase, reward):
    env = make("catch")
    state, _ = env.reset(KEY)
    state = state._replace(ball_column=jnp.int32(4))
    rewards = []
    for _ in range(9):
        state, timestep = env.step(state, KEY, 1 + chase)
        rewards.append(timestep.reward)
    assert rewards == [0] * 8 + [reward]
    assert (timestep.step_type, timestep.discount) == (LAST, 0)
