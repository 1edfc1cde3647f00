import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from helpers.transitions import learned, sampled
from planax.agents import gvf
from planax.agents.gvf import GVF, UVFA, ActionHorde, Horde, Questions, evaluate
from planax.envs import Specs, TabularMDP, UsageError
from planax.envs.tasks.maze import maze
from planax.planning import Option, option_models

ENV = maze("..G\n...", slip=0.2)
MDP, SPECS, RANDOM = ENV.mdp, Specs.of(ENV), np.random.default_rng(0)
TRANSITIONS, STEPS = MDP.dense(), sampled(MDP, 150_000)
POLICIES, CONTINUATION = RANDOM.dirichlet(np.ones(4), (3, 6)), RANDOM.uniform(0.2, 0.7, 6)
PAYS = RANDOM.uniform(size=(6, 2))  # on arrival


def decaying(steps):
    return 0.2 / (1 + steps / 300)


def vector(step):
    return jnp.append(jnp.asarray(PAYS)[step.next_observation], step.reward)


def by_numpy(policy, continuation):
    cumulants, onward = np.dstack([TRANSITIONS @ PAYS, MDP.rewards]), TRANSITIONS * continuation
    chain, expected = (np.einsum("sa,sat->st", policy, table) for table in (onward, cumulants))
    values = np.linalg.solve(np.eye(6) - chain, expected)
    return values, cumulants + onward @ values


QUESTIONS = Questions(lambda policy: GVF(policy, vector, CONTINUATION), POLICIES)
VALUES, ACTION_VALUES = (np.stack(x, 1) for x in zip(*(by_numpy(p, CONTINUATION) for p in POLICIES), strict=True))


def test_exact_answers_and_their_linearity_in_the_cumulant():
    answers, w = jax.device_get(evaluate(MDP, QUESTIONS)), np.array([2.0, -1, 3])
    np.testing.assert_allclose(answers.values, VALUES, atol=1e-5)
    np.testing.assert_allclose(answers.action_values, ACTION_VALUES, atol=1e-5)
    mixed = evaluate(MDP, GVF(POLICIES[1], lambda step: vector(step) @ w, CONTINUATION))
    np.testing.assert_allclose(mixed.values, answers.values[:, 1] @ w, atol=1e-5)


@pytest.mark.parametrize(("kind", "exact"), [(Horde, VALUES), (ActionHorde, ACTION_VALUES)])
def test_a_horde_converges_off_policy_to_the_exact_answers_with_overlapping_features(kind, exact):
    features = np.eye(6) - 0.2 * np.eye(6, k=1)
    horde = kind(SPECS, QUESTIONS, features, step_size=lambda steps: decaying(steps / (1 if kind is Horde else 6)))
    state, _ = learned(horde, STEPS)
    predictions = jax.jit(jax.vmap(horde.predict, (None, 0)))(state.params, np.arange(6))
    np.testing.assert_allclose(np.asarray(predictions)[~MDP.terminal], exact[~MDP.terminal], atol=0.03)


def test_a_horde_learns_thousands_of_questions_each_as_if_alone():
    discounts = np.linspace(0, 0.9, 2000)
    questions = Questions(lambda discount: GVF(None, lambda step: step.reward, discount), discounts)
    steps, alone = jax.tree.map(lambda x: x[:300], STEPS), np.zeros((6, 2000))
    state, _ = learned(Horde(SPECS, questions), steps)
    for s, _, reward, goes_on, following, _ in zip(*steps[:6], strict=True):
        alone[s] += 0.1 * (reward + discounts * goes_on * alone[following] - alone[s])
    np.testing.assert_allclose(state.params[..., 0], alone, atol=1e-5)


def test_on_bairds_counterexample_the_correction_is_stable_and_plain_td_is_reported():
    transitions = np.tile([[1 / 6] * 6 + [0], [0] * 6 + [1]], (7, 1, 1))
    features = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    steps = sampled(TabularMDP.from_dense(transitions, np.ones((7, 2))), 300_000, behaviour=[6 / 7, 1 / 7])
    question, behaviour = GVF(np.ones(7, int), lambda step: step.reward, 0.92), np.tile([6 / 7, 1 / 7], (7, 1))
    seven = Specs(specs.DiscreteArray(7), specs.DiscreteArray(2))
    (state, losses), (_, plain_losses) = (
        learned(Horde(seven, question, features, behaviour, 0.01, ratio), steps) for ratio in (None, 0)
    )
    assert np.isfinite(losses).all() and np.isinf(plain_losses).any()
    np.testing.assert_allclose(features @ state.params[:, 0, 0], 1 / (1 - 0.92), rtol=0.05)


def test_option_models_learned_from_one_stream_converge_to_the_exact_ones():
    options = Option(np.arange(6) != np.array([[0], [1]]), POLICIES[:2], RANDOM.uniform(0.2, 1, (2, 6)))
    questions = gvf.option_questions(SPECS, options, 0.9)
    state, _ = learned(Horde(SPECS, questions, step_size=decaying), STEPS)
    exact, live = jax.device_get(option_models(MDP, options, 0.9)), ~MDP.terminal
    as_models = jax.jit(gvf.tabular_option_models)
    for answers, tolerance in (evaluate(MDP, questions).values, 1e-5), (state.params, 0.03):
        models = jax.device_get(as_models(answers, options, MDP.terminal))
        models.validate()
        np.testing.assert_array_equal(models.available, exact.available)
        np.testing.assert_allclose(models.rewards, exact.rewards, atol=tolerance)
        np.testing.assert_allclose(models.probabilities, exact.probabilities * live, atol=tolerance)
    linear, starts = gvf.linear_option_models(state.params), options.initiation.T
    np.testing.assert_allclose(linear.transitions[starts], (exact.probabilities * live)[starts], atol=0.03)
    np.testing.assert_allclose(linear.rewards[starts], exact.rewards[starts], atol=0.03)


def test_the_successor_representation_counts_discounted_visits():
    chain, live = np.einsum("sa,sat->st", POLICIES[0], TRANSITIONS), ~MDP.terminal
    visits = evaluate(MDP, gvf.successor_representation(POLICIES[0], 6, 0.9)).values
    np.testing.assert_allclose(visits, np.linalg.inv(np.eye(6) - 0.9 * chain) * live, atol=1e-5)


def test_policy_improvement_on_successor_features_beats_every_known_policy_in_every_state():
    w, steps = np.array([-1.0, 0.5, 2]), jax.tree.map(lambda x: x[:100], STEPS)
    steps = steps._replace(reward=np.column_stack([PAYS[steps.next_observation], steps.reward]) @ w)

    def features(step):
        return jnp.append(jnp.asarray(PAYS)[step.next_observation], jnp.asarray(MDP.rewards)[*step[:2]])

    @jax.jit
    def improve():
        psi = evaluate(MDP, gvf.successor_features(POLICIES, features, 0.9)).action_values
        weights = gvf.reward_weights(features, steps)
        return weights, psi @ weights, gvf.improved_action(psi, weights)

    weights, known, policy = jax.device_get(improve())
    np.testing.assert_allclose(weights, w, atol=1e-4)
    np.testing.assert_allclose(known[:, 2], by_numpy(POLICIES[2], 0.9)[1] @ w, atol=1e-3)
    assert (by_numpy(np.eye(4)[policy], 0.9)[1] @ w >= known.max(1) - 1e-3).all()


def test_a_uvfa_heads_for_goals_that_it_has_not_seen():
    places, seen = np.linspace(-2, 2, 21)[:, None], np.arange(21) % 4 != 2
    offsets = np.arange(21) - np.arange(21)[:, None]  # [state, goal]
    values, network = 0.9 ** np.abs(offsets[..., None] - [-1, 1]), UVFA(2, 8, (16,))

    @jax.jit
    def unseen(key):
        return network.apply(network.fit(key, places, places[seen], values[:, seen], 1500, 0.03), places, places[~seen])

    q, offsets = np.asarray(unseen(jax.random.key(0, impl="philox4x32"))), offsets[:, ~seen]
    assert (q.argmax(-1) == (offsets > 0))[offsets != 0].mean() > 0.95
    assert np.abs(q - values[:, ~seen]).mean() < 0.03


def test_a_question_that_never_ends_is_reported():
    with pytest.raises(FloatingPointError, match="no finite answer"):
        evaluate(maze("..").mdp, GVF(None, lambda step: 1.0, 1.0))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (
            GVF(None, lambda step: jnp.ones((2, 2)), 0.9),
            r"cumulant must be a number or a vector, not of shape \[2, 2\]",
        ),
        (GVF(None, np.ones(6), 0.9), "cumulant must be a function"),
        (GVF(np.ones(5, int), vector, 0.9), r"policy must be \[6\]"),
        (GVF(None, vector, np.ones(5)), r"continuation must be one number or \[6\]"),
        (GVF(None, vector, 1.5), "continuation must be from 0 to 1, not 1.5"),
        (GVF(None, vector, lambda state: jnp.ones(2)), "continuation must be one number for each"),
        (Questions(lambda policy: GVF(policy, vector, 0.9), np.ones((3, 6, 3))), r"policy must be \[6\]"),
    ],
)
def test_parts_of_the_wrong_shape_are_named(question, message):
    for build in lambda: Horde(SPECS, question), lambda: evaluate(MDP, question):
        with pytest.raises(UsageError, match=message):
            build()
