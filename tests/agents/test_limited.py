import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from helpers.transitions import optimal_q
from planax.agents.classical.transitions import Transition
from planax.agents.limited.affordances import Affordances
from planax.agents.limited.networks import FunctionEquivalence, NextObservation
from planax.agents.limited.tables import ValueEquivalence, fit_low_rank
from planax.envs import Specs, TabularMDP, UsageError
from planax.envs.tasks.catch_table import catch_table
from planax.envs.tasks.pachinko import pachinko
from planax.envs.tasks.random_mdp import random_mdp
from planax.planning.affordances import Intents, achievement, afforded, moves, partial_planner, restrict
from planax.planning.equivalence import bellman_gap, value_equivalent

RANDOM = np.random.default_rng(0)


def key():
    return jax.random.key(0, impl="philox4x32")


def test_different_models_are_value_equivalent_for_some_functions_and_policies():
    # Under action 0, one model goes to the middle state, and the other to either end. Action 1 pays differently.
    middle = TabularMDP.from_dense(np.tile([0, 1.0, 0], (3, 2, 1)), np.zeros((3, 2)))
    ends = TabularMDP.from_dense(np.tile([0.5, 0, 0.5], (3, 2, 1)), np.tile([0, 2.0], (3, 1)))
    line, curve, first = np.array([[0.0, 1, 2]]), np.array([[0.0, 1, 4]]), [np.zeros(3, int)]
    assert value_equivalent(middle, ends, line, 0.9, first)
    assert not value_equivalent(middle, ends, line, 0.9)
    assert jax.jit(bellman_gap)(middle, ends, curve, 0.9, first) == pytest.approx(0.9)
    with pytest.raises(UsageError, match=r"functions must have shape \[functions, 3\]"):
        bellman_gap(middle, ends, np.ones((2, 4)), 0.9)


def test_at_rank_two_only_value_equivalence_keeps_a_functions_updates_and_likelihood_fits_the_data_better():
    data, functions = random_mdp(10, 2, 2).mdp, RANDOM.normal(size=(1, 10))

    @jax.jit
    def fit():
        models = fit_low_rank(key(), data, 2), fit_low_rank(key(), data, 2, ValueEquivalence(functions))
        return [model.probabilities for model in models]

    likely, equivalent = models = np.array(fit())
    assert (np.linalg.matrix_rank(np.swapaxes(models, 1, 2), 1e-5) == 2).all()
    np.testing.assert_allclose(models.sum(-1), 1, rtol=1e-5)
    gaps = np.abs((models - data.dense()) @ functions[0]).max((1, 2))
    assert gaps[0] > 0.5 and gaps[1] < 0.03
    assert (data.dense() * np.log(likely + 1e-30)).sum() > (data.dense() * np.log(equivalent + 1e-30)).sum()


def test_a_network_of_rank_one_spends_it_on_what_the_functions_depend_on():
    states, ones = RANDOM.normal(size=(500, 2)).astype(np.float32), np.ones(500, np.float32)
    steps = Transition(states, np.zeros(500, np.int32), ones, ones, states * np.float32([4, 2]), ones)
    model = NextObservation(Specs(specs.Array((2,), np.float32), specs.DiscreteArray(1)), (), rank=1)

    @jax.jit
    def errors():
        fits = model.fit(key(), steps), model.fit(key(), steps, FunctionEquivalence(lambda _, x: x[:, 1:]))
        return [jnp.abs(model.apply(fit, states, steps.action) - steps.next_observation).mean(0) for fit in fits]

    likely, equivalent = np.array(errors())
    assert likely[0] < 0.05 and likely[1] > 0.5 and equivalent[1] < 0.01


def test_a_partial_model_is_exact_where_a_learned_affordance_holds():
    places, ones = RANDOM.uniform(-1, 1, (500, 1)).astype(np.float32), np.ones(500, np.float32)
    free = places[:, 0] < 0.3
    steps = Transition(places, np.zeros(500, np.int32), ones, ones, places + np.float32(free)[:, None], ones)
    line = Specs(specs.Array((1,), np.float32), specs.DiscreteArray(1))
    classifier = Affordances(line, (), completed=lambda step: step.next_observation > step.observation)
    model = NextObservation(line, ())

    @jax.jit
    def fit():
        partial = classifier.only_afforded(classifier.fit(key(), steps, learning_rate=0.3), steps)
        return partial.weight, model.apply(model.fit(key(), partial), places, steps.action)

    weights, predicted = map(np.asarray, fit())
    assert (weights == free).mean() > 0.98
    np.testing.assert_allclose(predicted, places + 1, atol=0.05)  # it knows nothing of the wall
    with pytest.raises(UsageError, match="one truth value for each intent"):
        Affordances(line, completed=lambda step: step.reward > 0)


def test_achievement_is_one_less_the_total_variation():
    mdp, intended = random_mdp(4, 2, 6).mdp, RANDOM.dirichlet(np.ones(4), (4, 2))
    achieved = jax.jit(achievement)(mdp, Intents(np.tile(np.arange(4), (4, 2, 1)), intended))
    np.testing.assert_allclose(achieved, 1 - np.abs(mdp.dense() - intended).sum(-1) / 2, atol=1e-6)
    with pytest.raises(UsageError, match=r"intents must have shape \[4, 2, successors\]"):
        achievement(mdp, Intents(np.zeros((4, 2), int), np.ones((4, 2))))


def test_planning_with_affordances_solves_the_restricted_problem():
    grid = pachinko(5, slip=0.4)
    noise = RANDOM.uniform(-0.3, 0.1, grid.neighbours.shape)
    restricted = jax.jit(lambda noise: restrict(grid.mdp, afforded(achievement(grid.mdp, moves(grid)) + noise, 0.5)))
    live, moving = ~grid.mdp.terminal, grid.neighbours != np.arange(21)[:, None]
    np.testing.assert_array_equal(np.asarray(restricted(0 * noise).available)[live], moving[live])

    mdp = jax.device_get(restricted(noise))
    assert mdp.available.any(-1).all() and (mdp.available < moving).any()
    q = np.where(mdp.available, optimal_q(grid.mdp.dense(), grid.mdp.rewards, 0.9, mdp.available), -np.inf)
    solution = jax.device_get(partial_planner(mdp)(0.9, 1e-4))
    assert solution.converged and np.abs(solution.values - q.max(-1)).max() <= solution.error_bound
    np.testing.assert_allclose(q[np.arange(21), solution.policy], q.max(-1), atol=1e-4)


def test_the_partial_planners_bound_holds_where_long_rows_round():
    mdp = TabularMDP.from_dense(np.full((1000, 1, 1000), 1e-3), np.full((1000, 1), 0.3))
    solution = jax.device_get(partial_planner(mdp)(0.99, max_iterations=100))
    assert solution.converged and np.abs(solution.values - 30.0).max() <= solution.error_bound


def test_perfect_play_catches_every_ball_of_the_catch_table():
    mdp = catch_table().mdp
    mdp.validate()
    values = optimal_q(mdp.dense(), mdp.rewards, 0.9).max(-1)
    np.testing.assert_allclose(values[:25], 0.9**8 / (1 - 0.9**10))
