import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers.mdps import dense, optimal_values
from planax.envs.tasks.hanoi import disc_subgoals, hanoi
from planax.envs.tasks.inventory import Inventory, InventoryState
from planax.envs.tasks.random_mdp import random_mdp
from planax.envs.tasks.rooms import dyna_maze, four_rooms
from planax.launch.figures import hanoi as hanoi_figure
from planax.planning import (
    Option,
    compose,
    hallway_options,
    join,
    option_models,
    option_option_model_iteration,
    primitive_models,
    solve,
    value_iteration,
)
from planax.planning.options import inventory
from planax.planning.options.fitted import FittedPlanner, LinearValues
from planax.planning.options.landmarks import Landmarks, LocalPlanner, landmark_options
from planax.planning.options.simulated import primitive_options, run_option, take

KEY = jax.random.key(0)


def test_an_option_model_is_the_sum_over_durations():
    mdp, random = random_mdp(6, 2, 2).mdp, np.random.default_rng(0)
    option = Option(np.arange(6) > 0, random.dirichlet([1, 1], 6), random.random(6))
    step = 0.9 * np.einsum("sa,sat->st", option.policy, dense(mdp))
    running, rewards, ends = np.eye(6), 0, 0
    for _ in range(300):
        rewards += running @ (option.policy * mdp.rewards).sum(-1)
        ends += running @ step * option.termination
        running = running @ step * (1 - option.termination)
    model = jax.device_get(option_models(mdp, option, 0.9))
    assert (model.available[:, 0] == option.initiation).all()
    np.testing.assert_allclose(model.rewards[1:, 0], rewards[1:], atol=1e-5)
    np.testing.assert_allclose(model.probabilities[1:, 0], ends[1:], atol=1e-6)


@pytest.mark.parametrize("successors", [2, None])
def test_composition_multiplies_models(successors):
    first, then = (primitive_models(random_mdp(6, actions, successors, actions).mdp, 0.9) for actions in (2, 1))
    both = compose(first, then)
    assert (both.next_states is None) == (successors is None)
    np.testing.assert_allclose(dense(both), dense(first) @ dense(then)[:, 0], atol=1e-6)
    np.testing.assert_allclose(both.rewards, first.rewards + dense(first) @ then.rewards[:, 0], atol=1e-6)


def test_hallway_options_keep_the_optimal_values_and_reach_them_sooner():
    rooms = four_rooms()
    options, actions = hallway_options(rooms, 0.9), primitive_models(rooms.mdp, 0.9)
    assert len(options.policy) == 8
    both, exact = join(actions, option_models(rooms.mdp, options, 0.9)), optimal_values(rooms.mdp, 0.9)
    np.testing.assert_allclose(solve(both, 1).values, exact, atol=1e-4)
    errors = [np.abs(value_iteration(models, 1.0, 0.0, 5).values - exact).max() for models in (both, actions)]
    assert errors[0] < 0.01 and errors[1] > 0.2


@pytest.mark.parametrize("discs", [1, 8])
def test_hanoi_takes_the_published_iterations(discs):
    assert list(hanoi_figure.iterations(discs).values()) == [2**discs, discs + 1]


def test_composed_models_solve_the_stochastic_hanoi():
    mdp = hanoi(2, slip=0.4).mdp
    solution = option_option_model_iteration(mdp, 1.0, 1e6 * disc_subgoals(2), -1e4)
    assert solution.converged
    np.testing.assert_allclose(solution.values, optimal_values(mdp, 1 - 1e-12), atol=1e-4)


class MazeModel:
    env = dyna_maze()

    def step(self, params, key, states, actions):
        following, reward, ended = jax.vmap(self.env.sample, (None, 0, 0))(key, states, actions)
        return following, reward, jnp.where(ended, 0, 0.9)


def test_fitted_value_iteration_with_a_feature_per_state_is_exact():
    model = MazeModel()
    planner = FittedPlanner(model, [primitive_options(np.arange(4))], LinearValues(lambda s: jax.nn.one_hot(s, 47)))
    history = jax.jit(lambda: planner.iterate(KEY, jnp.arange(47), 16, 1, 0.0))()
    np.testing.assert_allclose(history[-1], optimal_values(model.env.mdp, 0.9), atol=1e-5)


def test_landmark_values_cross_a_maze_in_a_few_iterations():
    model = MazeModel()
    maze, cells = model.env, jnp.asarray(model.env.cells)
    on_a_shortest_way = [maze.state_at(*cell) for cell in ((2, 0), (4, 2), (3, 5), (3, 8), (0, 8))]
    landmarks = Landmarks(jnp.array(on_a_shortest_way), lambda state, other: jnp.abs(cells[state] - cells[other]).sum())
    planner = LocalPlanner(model, lambda *_: np.array(list(itertools.product(range(4), repeat=4))), 4)
    lavi = FittedPlanner(model, [landmark_options(landmarks, planner, neighbours=4, radius=0)], landmarks)

    @jax.jit
    def run():
        values = lavi.iterate(KEY, landmarks.states, 4, 1, 0.0)[-1]
        return values, lavi.play(values, KEY, landmarks.states[0], 20, 1)

    values, played = run()
    np.testing.assert_allclose(values, optimal_values(maze.mdp, 0.9)[on_a_shortest_way], atol=1e-6)
    assert played == pytest.approx(0.9**13)


@pytest.mark.learning
@pytest.mark.parametrize("name", inventory.METHODS)
def test_inventory_planners_come_near_the_cost_of_the_goods(name):
    """Buying the mean demand costs about 1,200, and ordering at random about 6,000."""

    @jax.jit
    def run():
        planner, states = inventory.METHODS[name](KEY)
        weights = planner.iterate(KEY, states, 16, 2, inventory.PESSIMISTIC_VALUE)[-1]
        return planner.play(weights, KEY, Inventory().reset(KEY)[0], 100, 8)

    assert -1900 < run() < -1200


def test_an_inventory_landmark_option_ends_in_its_landmarks_round_with_its_stock():
    state = Inventory().reset(KEY)[0]
    stocks = np.float32([[30], [10], [50]]) * np.ones(8, np.float32)
    landmarks = Landmarks(InventoryState(stocks, 0 * stocks, np.int32([3, 1, 12])), inventory.distance)
    options = inventory.options_to(landmarks, neighbours=3)

    @jax.jit
    def run():
        plans, allowed = options.propose(state)
        return allowed, run_option(inventory.SIMULATOR, None, options, KEY, state, take(plans, 1))

    allowed, end = jax.device_get(run())
    assert allowed.tolist() == [True, True, False]
    assert (end.state.time, end.discount) == (3, pytest.approx(0.95**3))
    np.testing.assert_allclose(end.state.stock - end.state.demand, 30, atol=9)
