import jax
import numpy as np
import pytest
from dm_env import TimeStep
from hypothesis import given
from hypothesis import strategies as st

from helpers.transitions import as_transitions, learned, optimal_q, sampled
from planax.agents.classical.transitions import random_transitions
from planax.agents.protocols import Batch, Steps
from planax.agents.tabular.models import CountModel, SampleModel
from planax.agents.tabular.options import intra_option_q_learning, smdp_q_learning
from planax.agents.tabular.recipes import dyna_q, q_learning
from planax.agents.tabular.settings import DynaSettings, QLearningSettings
from planax.envs import FIRST, LAST, MID, Specs, UsageError
from planax.envs.tasks.maze import maze
from planax.launch.trials import run_trials
from planax.planning import Option

CORRIDOR, SLIPPERY = maze("....G"), maze("....G", slip=0.3)
SPECS, RIGHT = Specs.of(CORRIDOR), 1


def test_q_learning_bootstraps_at_a_time_limit_and_learns_nothing_from_a_reset():
    agent = q_learning(SPECS, QLearningSettings(discount=0.5, step_size=1.0, initial_value=8.0))
    kinds, rewards = np.array([[FIRST, LAST, FIRST, MID, LAST]]), np.float32([[0, 1, 0, 2, 3]])
    timestep = TimeStep(kinds, rewards, np.float32([[1, 1, 1, 1, 0]]), np.int32([[0, 1, 2, 3, 4]]))
    batch = Batch(Steps(timestep, np.full((1, 5), RIGHT), None), np.ones(1))
    state, _ = jax.jit(lambda key: agent.learn(agent.init(key), key, batch))(jax.random.key(0))
    np.testing.assert_array_equal(np.asarray(state.params)[:, RIGHT], [1 + 4, 8, 2 + 4, 3, 8])


@pytest.mark.parametrize("sweeping", ["uniform", "prioritized"])
def test_planning_with_counts_reaches_the_optimal_values_of_the_data(sweeping):
    steps = sampled(SLIPPERY.mdp, 300)
    settings = DynaSettings(0.9, 1.0, planning_steps=600, model="counts", sweeping=sweeping, threshold=1e-6)
    state, _ = learned(dyna_q(SPECS, settings), steps)
    counts, rewards = np.zeros((5, 4, 5)), SLIPPERY.mdp.rewards
    np.add.at(counts, (steps.observation, steps.action, steps.next_observation), 1)
    exact = optimal_q(counts / counts.sum(-1, keepdims=True).clip(1), rewards, 0.9)
    np.testing.assert_allclose(state.params, exact, atol=1e-4)


def test_planning_with_samples_takes_only_tried_actions_and_draws_each_outcome():
    # Action 1 in state 2 has ended once with reward 1, and once with reward 0. The reset must leave no trace.
    steps = as_transitions([2, 2, 4], [1, 1, 0], [1, 0, 9], [0, 0, 1], [4, 4, 0], weights=[1, 1, 0])
    state, _ = learned(
        dyna_q(SPECS, DynaSettings(0.9, 0.002, initial_value=3.0, planning_steps=5000, outcomes=4)), steps
    )
    assert state.params[2, 1] == pytest.approx(0.5, abs=0.06)
    assert (state.params != 3).sum() == 1 and state.table.visits.sum() == 2


def test_dyna_q_plus_pays_a_bonus_for_the_time_since_an_action_was_tried():
    steps = as_transitions([0] * 9, [0] * 5 + [1] * 4, [0] * 9, [1] * 9, [0] * 9)
    state, _ = learned(dyna_q(SPECS, DynaSettings(0.0, 1.0, planning_steps=60, bonus=0.5)), steps)
    np.testing.assert_allclose(state.params[0], 0.5 * np.sqrt([4, 0, 9, 9]))
    assert not state.params[1:].any()


def test_random_transitions_follow_the_environment_and_give_resets_no_weight():
    steps = jax.device_get(jax.jit(lambda: random_transitions(CORRIDOR, jax.random.key(0, impl="philox4x32"), 5, 60))())
    real = steps.weight == 1
    np.testing.assert_array_equal(real, steps.observation != 4)
    np.testing.assert_array_equal(steps.next_observation[real], CORRIDOR.neighbours[steps[:2]][real])
    assert not real.all() and len(real) == 300 and set(steps.action) == {0, 1, 2, 3}


COUNTS = CountModel(3, 2, width=6)


@jax.jit
def counted(steps):
    mdp = COUNTS.mdp(COUNTS.fit(steps))
    return mdp.dense(), mdp.rewards, mdp.available, mdp.ending


@given(st.integers(0, 2**32 - 1))
def test_counts_give_the_frequencies_and_mean_rewards_of_the_data(seed):
    random = np.random.default_rng(seed)
    s, a, r, goes_on, following, real = (random.integers(top, size=20) for top in (3, 2, 9, 2, 3, 2))
    transitions, rewards, available, ending = map(
        np.asarray, counted(as_transitions(s, a, r, goes_on, following, real))
    )
    for pair in np.ndindex(3, 2):
        here = (s == pair[0]) & (a == pair[1]) & (real == 1)
        assert available[pair] == (here.any() or not real[s == pair[0]].any())
        if here.any():
            np.testing.assert_allclose(transitions[pair], np.bincount(following, here * goes_on, 3) / here.sum(), 1e-5)
            np.testing.assert_allclose([rewards[pair], ending[pair]], [r[here].mean(), 1 - goes_on[here].mean()], 1e-5)


def test_a_table_is_a_model_for_the_sampling_planners_and_too_narrow_a_one_says_so():
    steps = as_transitions([0] * 4, [1] * 4, [5, 1, 1, 1], [1] * 4, [2, 1, 1, 1])
    model, start = SampleModel(3, 2, width=4, discount=0.9), np.zeros(4000, np.int32)
    draw = jax.jit(lambda: model.step(model.fit(steps), jax.random.key(0), start, start + 1))
    states, rewards, discounts = map(np.asarray, draw())
    assert (states == 2).mean() == pytest.approx(0.25, abs=0.03) and ((states == 2) == (rewards == 5)).all()
    np.testing.assert_allclose(discounts, 0.9)
    narrow = CountModel(3, 2, width=1)
    with pytest.raises(UsageError, match="state 0, action 1 has more than 1 outcomes"):
        narrow.mdp(jax.device_get(jax.jit(narrow.fit)(steps)))


@pytest.mark.parametrize("recipe", [smdp_q_learning, intra_option_q_learning])
def test_option_values_converge_to_the_exact_ones(recipe):
    policy, stops = np.tile([0, 0.7, 0, 0.3], (5, 1)), np.array([0.2, 0.2, 1, 0.2, 1])
    option = Option(np.arange(5) != 2, policy, stops)
    agent = recipe(SPECS, option, QLearningSettings(0.8, step_size=0.02, epsilon=1.0))
    params = np.asarray(run_trials(agent, CORRIDOR, 20_000, 8).state.params).mean(0)
    values = params if params.ndim == 2 else (params * np.asarray(agent.options.policy)).sum(-1)

    transitions, rewards = CORRIDOR.mdp.dense(), CORRIDOR.mdp.rewards
    q, chain = optimal_q(transitions, rewards, 0.8), 0.8 * np.einsum("sa,sat->st", policy, transitions)
    following = np.linalg.solve(np.eye(5) - chain * (1 - stops), (policy * rewards).sum(1) + chain @ (stops * q.max(1)))
    np.testing.assert_allclose(values[:, :4], q, atol=0.01)
    np.testing.assert_allclose(values[option.initiation, 4], following[option.initiation], atol=0.02)
    assert values[2, 4] == 0 or recipe is intra_option_q_learning  # it may not start there


def test_options_of_the_wrong_shape_are_named():
    right = Option(np.ones(5), np.ones(5, int), np.ones(5))
    for part, value in ("initiation", np.ones(4)), ("policy", np.ones((5, 3))), ("termination", np.full(5, 2)):
        with pytest.raises(UsageError, match=part):
            smdp_q_learning(SPECS, right._replace(**{part: value}))
    with pytest.raises(UsageError, match="bonus"):
        DynaSettings(sweeping="prioritized", bonus=0.1)
