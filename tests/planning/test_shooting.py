import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from planax.envs import make
from planax.planning import Simulator, cross_entropy_method, random_shooting
from planax.planning.returns import lambda_returns
from planax.planning.shooting import score_actions

KEY = jax.random.key(0)


class Tracking:
    """Pays for an action near the latent, which then moves by 1."""

    def step(self, params, key, latent, action):
        return latent + 1, -((action - latent) ** 2).sum(-1), jnp.ones(len(action))


def test_cem_finds_a_known_optimum_for_each_row_and_keeps_to_the_bounds():
    spec, starts = specs.BoundedArray((2,), np.float32, [0, -5], [4, 5]), jnp.array([[1.0, -3.0], [3.5, 0.0]])
    plan = cross_entropy_method(None, KEY, starts, Tracking(), spec, horizon=2)
    np.testing.assert_allclose(plan.actions, [[[1, -3], [2, -2]], [[3.5, 0], [4, 1]]], atol=0.03)
    np.testing.assert_allclose(plan.value, [0, -0.25], atol=0.01)
    np.testing.assert_array_equal(plan.action, plan.actions[:, 0])


@pytest.mark.parametrize(
    ("name", "planner", "steps", "least"),
    [
        ("catch", functools.partial(random_shooting, horizon=9, candidates=200), 9, 1),
        ("catch", functools.partial(cross_entropy_method, horizon=9, candidates=50, elites=5, iterations=3), 9, 1),
        (
            "pendulum",
            functools.partial(cross_entropy_method, horizon=20, candidates=64, elites=8, iterations=3),
            200,
            -220,
        ),
    ],
)
def test_control_with_the_true_simulator(name, planner, steps, least):
    env = make(name)
    model = Simulator(env)

    def act(states, key):
        states, reward, _ = model.step(None, key, states, planner(None, key, states, model, env.action_spec()).action)
        return states, reward

    starts, _ = jax.vmap(env.reset)(jax.random.split(KEY, 16))
    assert jax.lax.scan(act, starts, jax.random.split(KEY, steps))[1].sum(0).mean() >= least


def test_a_rollout_is_discounted_and_stops_at_the_episodes_end():
    env = make("cartpole")
    starts, _ = jax.vmap(env.reset)(KEY[None])
    returns = score_actions(
        None, KEY, starts._replace(time=jnp.array([497])), Simulator(env, 0.5), jnp.zeros((1, 6), int)
    )
    assert returns == 1 + 0.5 + 0.25


def test_lambda_returns_mix_values_and_later_returns():
    rewards, values = jnp.array([[9.0], [1], [2]]), jnp.array([[9.0], [10], [20]])
    assert lambda_returns(rewards, jnp.full((3, 1), 0.5), values, 0.25)[:, 0].tolist() == [1 + 0.5 * (7.5 + 3), 12]


def test_refuses_more_elites_than_candidates():
    with pytest.raises(ValueError, match="elites at most candidates"):
        cross_entropy_method(None, KEY, jnp.zeros((1, 1)), Tracking(), specs.DiscreteArray(2), candidates=5)
