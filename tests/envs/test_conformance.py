import dm_env
import jax.numpy as jnp
import numpy as np
import pytest

from helpers.counting import CountingEnv, CountingPool
from planax.envs import FIRST, MID, ConformanceError, check_env


def broken_pool(change):
    class Broken(CountingPool):
        def step(self, actions):
            return change(super().step(actions))

    return Broken


def test_accepts_an_env_and_a_pool():
    check_env(CountingEnv())
    check_env(CountingPool)


def test_accepts_dm_envs_own_first_time_step():
    class Plain(CountingEnv):
        def reset(self, key):
            return jnp.int32(0), dm_env.restart(jnp.zeros(1))

    check_env(Plain())


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda t: t._replace(reward=t.reward + 1), "FIRST must have reward 0"),
        (lambda t: t._replace(reward=t.reward * np.nan), "reward must be finite"),
        (lambda t: t._replace(discount=t.discount * 0.99), "gamma belongs to the agent"),
        (lambda t: t._replace(discount=t.discount * 0), "only LAST"),
        (lambda t: t._replace(step_type=np.where(t.step_type == FIRST, MID, t.step_type)), "FIRST must follow"),
        (lambda t: t._replace(observation=t.observation[:, 0]), "has shape"),
        (lambda t: t._replace(observation=t.observation.astype(float)), "has type float64"),
        (lambda t: t._replace(observation={"count": t.observation}), "keys must match"),
        (lambda t: t._replace(reward=t.reward * np.random.default_rng().random()), "same seeds"),
    ],
)
def test_names_the_broken_rule(change, rule):
    with pytest.raises(ConformanceError, match=rule):
        check_env(broken_pool(change))


def test_names_a_state_that_changes_type():
    class Drifting(CountingEnv):
        def step(self, count, key, action):
            return super().step(count + 0.0, key, action)

    with pytest.raises(ConformanceError, match="state's structure"):
        check_env(Drifting())
