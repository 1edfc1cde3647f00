"""Gymnasium, dm_env and gymnax environments, against the counting task and against their own libraries."""

import contextlib
import threading
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import foreign
from helpers.counting import LIMIT, CountingPool
from planax.envs import LAST, UsageError, check_env, make
from planax.envs.adapters.dm_env import from_dm_env
from planax.envs.adapters.gymnasium import from_gymnasium
from planax.envs.adapters.gymnax import from_gymnax
from planax.envs.conformance import _EnvAsPool

SEEDS = np.array([5, 6, 7], np.int32)


def counting_gymnax():
    environment = pytest.importorskip("gymnax.environments.environment")
    spaces = pytest.importorskip("gymnax.environments.spaces")
    is_old = not hasattr(environment.Environment, "is_truncated")

    class Counting(environment.Environment):
        default_params = environment.EnvParams(max_steps_in_episode=LIMIT)

        def reset_env(self, key, params):
            return self.see(0), environment.EnvState(time=0)

        def step_env(self, key, state, action, params):
            count = state.time + 1
            done = (action == 2) | (is_old & (count >= params.max_steps_in_episode))
            return self.see(count), environment.EnvState(time=count), count, done, {}

        def see(self, count):
            return {"inner": {"count": jnp.full(1, count, float)}, "action_mask": jnp.array([1, count % 2, 1])}

        def action_space(self, params):
            return spaces.Discrete(3)

        def observation_space(self, params):
            return spaces.Dict({})

    return lambda seeds: _EnvAsPool(from_gymnax(Counting()), seeds)


@pytest.mark.parametrize(
    "adapted",
    [
        lambda: from_gymnasium(foreign.Counting, mask_in="observation"),
        lambda: from_gymnasium(foreign.Counting(mask_in="info")),
        lambda: from_gymnasium(lambda: gymnasium.Wrapper(foreign.CountingWithMethod())),
        lambda: from_dm_env(foreign.DmCounting),
        counting_gymnax,
    ],
)
def test_counting_gives_the_same_transitions_and_masks_through_every_adapter(adapted):
    # The first runs to the time limit, the second terminates on it, and the third terminates early.
    plan = np.array([[0] * 12, [0, 0, 0, 0, 2, 2] * 2, [0, 2, 2] * 4]).T
    expected = CountingPool(SEEDS)
    with contextlib.closing(adapted()(SEEDS)) as pool:
        assert {key: (spec.shape, spec.dtype) for key, spec in pool.observation_spec().items()} == {
            "inner.count": ((1,), np.float32),
            "legal_actions": ((3,), bool),
        }
        for actions in [None, *plan]:
            got, wanted = (each.reset() if actions is None else each.step(actions) for each in (pool, expected))
            np.testing.assert_equal(got[:3], wanted[:3])
            np.testing.assert_array_equal(got.observation["inner.count"], wanted.observation)
            going, legal = wanted.step_type != LAST, got.observation["legal_actions"]
            np.testing.assert_array_equal(legal[going, 1], wanted.observation[going, 0] % 2)
            assert legal[:, 0].all()


@pytest.mark.parametrize("name", ["Blackjack-v1", "Pendulum-v1"])
def test_a_registered_gymnasium_environment_plays_as_it_does_by_itself(name):
    env, random = gymnasium.make(name), np.random.default_rng(0)

    def assert_sees(timestep, observation):
        seen = timestep.observation
        np.testing.assert_array_equal([seen[key][2] for key in "012"] if name[0] == "B" else seen[2], observation)

    with contextlib.closing(make(f"gym/{name}")(SEEDS)) as pool:
        timestep, episodes = pool.reset(), 0
        assert_sees(timestep, env.reset(seed=7)[0])
        for _ in range(210):
            actions = random.integers(2, size=3) if name[0] == "B" else random.normal(size=(3, 1)).astype("f4")
            ended, timestep = timestep.step_type[2] == LAST, pool.step(actions)
            observation, reward, terminated = (env.reset()[0], 0, False) if ended else env.step(actions[2])[:3]
            assert_sees(timestep, observation)
            assert (timestep.reward[2], timestep.discount[2]) == (np.float32(reward), not terminated)
            episodes += ended
    assert episodes


def test_frames_that_come_channels_first_are_turned_and_environments_are_closed():
    with contextlib.closing(from_gymnasium(foreign.Frames)(SEEDS[:1])) as pool:
        assert pool.observation_spec().shape == (4, 5, 3)
        np.testing.assert_array_equal(pool.reset().observation[0], np.moveaxis(foreign.Frames.FRAME, 0, -1))
    assert Path("closed").exists()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: make("gym/Acrobot"), "Did you mean 'gym/Acrobot-v1'"),
        (lambda: from_gymnasium(3), "needs an id"),
        (lambda: from_gymnasium(foreign.Counting(), mask_in="info"), "cannot set mask_in .* already made"),
        (lambda: from_dm_env(foreign.DmCounting()), "a class or a function"),
        (lambda: from_gymnasium(foreign.Faulty, lock=threading.Lock())(SEEDS), "cannot be sent to a worker"),
        (lambda: from_gymnasium(foreign.TwoActions)(SEEDS[:1]), "MultiDiscrete.* is not supported"),
        (lambda: check_env(from_gymnasium(foreign.Misshapen)), r"has shape \(\), and was declared as \(2,\)"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_gymnax_conforms_and_a_time_limit_keeps_the_discount(name):
    gymnax = pytest.importorskip("gymnax")
    env, params = gymnax.make(name)
    adapted = from_gymnax(name, params.replace(max_steps_in_episode=2))
    check_env(adapted, steps=8)
    key, action = jax.random.key(0), adapted.action_spec().generate_value()
    state, step = adapted.reset(key)[0], jax.jit(adapted.step)
    state = step(state, key, action)[0]
    timestep = step(state, key, action)[1]
    observation, _, reward, *_ = env.step(key, state, action, params)
    assert (timestep.step_type, timestep.discount, timestep.reward) == (LAST, 1, pytest.approx(reward))
    np.testing.assert_allclose(timestep.observation, observation, rtol=1e-5)


def test_gymnax_mistakes_are_named():
    gymnax, wrappers = pytest.importorskip("gymnax"), pytest.importorskip("gymnax.wrappers.purerl")
    with pytest.raises(UsageError, match="Did you mean 'gymnax/Breakout-MinAtar'"):
        make("gymnax/breakout-minatar")
    with pytest.raises(UsageError, match="wrappers"):
        from_gymnax(wrappers.FlattenObservationWrapper(gymnax.make("Catch-bsuite")[0]))
