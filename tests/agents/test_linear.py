import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs
from hypothesis import given
from hypothesis import strategies as st

from helpers.transitions import learned, optimal_q, sampled
from planax.agents.classical.features import one_hot, tile_coding
from planax.agents.linear.models import least_squares_model, lstd
from planax.agents.linear.recipes import linear_dyna
from planax.agents.linear.settings import LinearDynaSettings
from planax.envs import Specs, UsageError
from planax.envs.tasks.boyan import boyan_chain, boyan_features
from planax.envs.tasks.maze import maze
from planax.envs.tasks.random_mdp import random_mdp
from planax.planning.linear import Expectation, LinearModel, projected_value_iteration

ENV = random_mdp(6, 2, 3)
SPECS, TRANSITIONS, DISCOUNT = Specs.of(ENV), ENV.mdp.dense(), 0.9
seeds = st.integers(0, 2**32 - 1)


@jax.jit
def both_solutions(table, steps):
    model = least_squares_model(SPECS, steps, lambda state: table[state], per_action=False)
    return model.fixed_point(DISCOUNT), lstd(SPECS, steps, DISCOUNT, lambda state: table[state])


@given(seeds)
def test_the_fixed_point_of_the_least_squares_model_is_lstd(seed):
    table, steps = np.random.default_rng(seed).normal(size=(6, 3)), sampled(ENV.mdp, 200, seed)
    steps = steps._replace(discount=np.float32(steps.next_observation != 0))
    before, after = table[steps.observation], table[steps.next_observation] * steps.discount[:, None]
    exact = np.linalg.solve(before.T @ (before - DISCOUNT * after), before.T @ steps.reward)
    for weights in both_solutions(table, steps):
        np.testing.assert_allclose(weights, exact, atol=1e-3 * np.abs(exact).max())


def test_with_one_hot_features_the_backup_is_the_tabular_one():
    steps, values = sampled(ENV.mdp, 200), np.arange(6.0)
    counts = np.zeros((6, 2, 6))
    np.add.at(counts, (steps.observation, steps.action, steps.next_observation), 1)
    frequencies = counts / counts.sum(-1, keepdims=True)

    @jax.jit
    def plan():
        uneven = np.where(steps.observation == 0, 1e7, 1)  # a common state must not crowd out the rare ones
        model = least_squares_model(SPECS, steps._replace(weight=uneven))
        weights = projected_value_iteration(jnp.eye(6), *model.predict(jnp.eye(6)), DISCOUNT, 200)
        stepped = Expectation(DISCOUNT).step(model, None, jnp.eye(6), jnp.ones(6, int))
        return model.backup(jnp.eye(6), values, DISCOUNT), weights, model.F[1], stepped[0]

    backup, weights, f, following = plan()
    np.testing.assert_allclose(backup, ENV.mdp.rewards + DISCOUNT * frequencies @ values, rtol=1e-5)
    np.testing.assert_allclose(weights, optimal_q(frequencies, ENV.mdp.rewards, DISCOUNT).max(-1), rtol=1e-4)
    np.testing.assert_allclose([f.T, following], [frequencies[:, 1]] * 2, atol=1e-6)


@jax.jit
def one_step_and_two(model, table, weights):
    options = model.discounted(DISCOUNT)
    return options.join(options.then(options.select(1))).backup(table, weights, 1.0)


@given(seeds)
def test_expectation_models_and_their_compositions_back_up_a_linear_function_as_full_models_do(seed):
    random = np.random.default_rng(seed)
    table, weights = np.eye(6, 8) + 0.2 * random.normal(size=(6, 8)), random.normal(size=8)
    inverse = np.linalg.pinv(table)
    model = LinearModel(np.tensordot(inverse, TRANSITIONS @ table, 1), inverse @ ENV.mdp.rewards)
    full = ENV.mdp.rewards + DISCOUNT * TRANSITIONS @ (table @ weights)
    twice = ENV.mdp.rewards + DISCOUNT * TRANSITIONS @ full[:, 1]
    np.testing.assert_allclose(one_step_and_two(model, table, weights), np.hstack([full, twice]), atol=1e-4)


@pytest.mark.parametrize("sweeping", ["visited", "random"])
def test_prediction_converges_on_boyans_chain(sweeping):
    chain, table = boyan_chain(14), boyan_features(14)
    settings = LinearDynaSettings(1.0, 0.3, 0.3, 200, task="prediction", planning_steps=3, sweeping=sweeping)
    state, _ = learned(linear_dyna(Specs.of(chain), settings, table), sampled(chain.mdp, 10_000))
    np.testing.assert_allclose(table @ state.params.weights, -2 * (np.arange(15) - 1).clip(0), atol=0.5)
    transitions, rewards = state.params.model
    fixed_point = np.linalg.solve(np.eye(4) - transitions[:, 0], rewards[:, 0])
    np.testing.assert_allclose(state.params.weights, fixed_point, atol=0.3)


def test_prioritized_control_carries_one_reward_back_along_the_whole_way():
    corridor = maze("....G")
    steps = sampled(corridor.mdp, 200)
    steps = jax.tree.map(lambda x: x[np.argsort(steps.reward)[: int((steps.reward == 0).sum()) + 1]], steps)
    settings = LinearDynaSettings(DISCOUNT, 1.0, 1.0, sweeping="prioritized")
    state, _ = learned(linear_dyna(Specs.of(corridor), settings), steps)
    np.testing.assert_allclose(state.params.weights, [0.729, 0.81, 0.9, 1, 0], rtol=1e-5)


def test_tile_coding_shares_more_tiles_between_nearer_points():
    points = np.array([[0.5, 0], [0.55, 0], [0.9, 0], [1, 1], [7, 7]])
    plain, hashed = tile_coding([0, -1], [1, 1], 8, 4), tile_coding([0, -1], [1, 1], 8, 4, max_size=50)
    phi, folded = map(np.asarray, jax.jit(jax.vmap(lambda point: (plain(point), hashed(point))))(points))
    np.testing.assert_allclose(phi[:3] @ phi[0], [1, 7 / 8, 0], atol=1e-6)
    np.testing.assert_array_equal(phi[3], phi[4])
    assert phi.shape == (5, 8 * 25) and folded.shape == (5, 50)
    np.testing.assert_allclose(folded.sum(1), 8**0.5, rtol=1e-6)


def test_planning_that_has_no_answer_is_reported():
    with pytest.raises(FloatingPointError, match="no single fixed point"):
        LinearModel(np.ones((1, 1, 1)), np.ones((1, 1))).fixed_point(1.0)
    with pytest.raises(FloatingPointError, match="diverged"):  # Tsitsiklis and Van Roy's two states
        projected_value_iteration([[1.0], [2]], [[[2.0]], [[2]]], [[1.0], [1]], 0.99, 200)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"features": np.ones((5, 3))}, r"features must have shape \[6, features\], not \[5, 3\]"),
        ({"features": np.full((6, 3), np.nan)}, "features of state 0 are not finite"),
        ({"features": lambda state: jnp.ones((2, 2))}, r"features must be a vector .* \[2, 2\]"),
        ({"features": lambda state: np.eye(6)[state]}, "features must be a JAX function"),
        ({"features": one_hot(5)}, "must number 6"),
        ({"features": tile_coding([0, 0], [1, 1])}, "bounds for 2 numbers"),
        ({"features": lambda state: jnp.ones(10**4)}, "at most 8,192 features"),
        ({"policy": np.ones((6, 3))}, r"policy must be .* not float64 of shape \[6, 3\]"),
        ({"policy": np.ones((6, 2))}, "in state 0, a policy is no distribution"),
        ({"policy": np.arange(6)}, "in state 2, a policy is no distribution"),
        ({"policy": lambda state: 1}, r"policy must give \[2\] probabilities"),
    ],
)
def test_features_and_policies_of_the_wrong_shape_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        linear_dyna(SPECS, **arguments)


def test_tile_coding_asks_for_bounds_that_the_observation_lacks():
    with pytest.raises(UsageError, match=r"agent\.low to 3 numbers"):
        linear_dyna(Specs(specs.Array((3,), np.float32), SPECS.action))
