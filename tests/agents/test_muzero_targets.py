"""Targets worked out by hand, for an unroll of 3, two-step returns and γ = 1/2."""

import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import TimeStep

from planax.agents.muzero.support import Support
from planax.agents.muzero.targets import Extras, bootstrap_times, make_targets, n_step_returns
from planax.agents.protocols import Steps
from planax.envs import FIRST, LAST, MID

RANDOM = 9


def targets(last=None, terminated=False, to_play=(0,) * 6):
    """Step t has reward 2ᵗ, value 100 (t + 1) and action t. Another episode follows `last`."""
    step_type, discount, times = np.full(6, MID), np.ones(6), jnp.arange(6)
    if last is not None:
        step_type[last], step_type[last + 1 : last + 2], discount[last] = LAST, FIRST, not terminated
    timestep = TimeStep(jnp.array(step_type), 2.0**times, jnp.array(discount), None)
    window = Steps(timestep, times, Extras(jnp.eye(6), 100.0 * (times + 1), jnp.array(to_play)))
    values = n_step_returns(window, window.extras.value[bootstrap_times(window, 4, 2)], 2, 0.5)
    made = make_targets(window, values, jnp.full(3, RANDOM))
    return made._make(field.tolist() for field in made)


def test_an_unfinished_episode():
    made = targets()
    assert made.value == [2 + 2 + 75, 4 + 4 + 100, 8 + 8 + 125, 16 + 16 + 150]
    assert (made.action, made.reward) == ([0, 1, 2], [2, 4, 8])
    assert made.known == made.playing == [True] * 4
    assert made.policy == np.eye(6)[:4].tolist()


def test_a_termination_absorbs():
    made = targets(last=2, terminated=True)
    assert made.value == [2 + 2, 4, 0, 0]
    assert (made.action, made.reward) == ([0, 1, RANDOM], [2, 4, 0])
    assert (made.known, made.playing) == ([True] * 4, [True, True, False, False])


def test_a_time_limit_bootstraps_from_the_final_observation():
    made = targets(last=2)
    assert made.value[:3] == [2 + 2 + 75, 4 + 150, 300]
    assert (made.action[:2], made.reward[:2]) == ([0, 1], [2, 4])
    assert (made.known, made.playing) == ([True, True, True, False], [True, True, False, False])


def test_a_termination_beyond_the_unroll_only_cuts_the_bootstrap():
    made = targets(last=5, terminated=True)
    assert made.value == [79, 108, 141, 16 + 16]
    assert made.known == made.playing == [True] * 4


@pytest.mark.parametrize(("terminated", "value"), [(True, 2), (False, 2 + 100)])
def test_a_window_that_starts_on_the_last_move(terminated, value):
    made = targets(last=1, terminated=terminated)
    assert (made.value[0], made.action, made.reward[0]) == (value, [0, RANDOM, RANDOM], 2)
    assert (made.known, made.playing) == ([True, True, terminated, terminated], [True, False, False, False])


def test_the_action_at_last_and_the_next_episode_are_never_trained_on():
    made = targets(last=0, terminated=True)
    assert (made.value, made.reward, made.action) == ([0] * 4, [0] * 3, [RANDOM] * 3)
    assert made.playing == [False] * 4


def test_two_players_see_each_others_rewards_negated():
    assert targets(to_play=(0, 1, 0, 1, 0, 1)).value == [2 - 2 + 75, 4 - 4 + 100, 8 - 8 + 125, 16 - 16 + 150]
    assert targets(last=3, terminated=True, to_play=(0, 1, 1, 0, 0, 1)).value == [2 - 2 - 75, 4 + 4, 8, 0]


def test_the_support_holds_transformed_values():
    support, values = Support(300), jnp.array([-5000, -1, 0, 0.3, 100, 1e6])
    two_hot = support._pair().apply(values)
    np.testing.assert_allclose(two_hot[4, 309:311], [0.85012, 0.14988], atol=1e-4)  # h(100) = 9.14988
    decoded = support.mean(jnp.log(jnp.maximum(two_hot, 1e-30)))
    np.testing.assert_allclose(decoded, [-5000, -1, 0, 0.3, 100, 58705.6], rtol=1e-4, atol=1e-3)
