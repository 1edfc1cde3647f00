"""Chance nodes and sampled actions, against mctx and against exact answers."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

from helpers import models
from planax.planning import gumbel_muzero_policy, muzero_policy, sampled_muzero_policy, stochastic_muzero_policy
from planax.planning.search.qtransforms import qtransform_by_mean_q
from planax.planning.search.sampling import Samples, categorical_proposal

KEY = jax.random.key(0)
STATES, DISCOUNT = 24, 0.8
GREEDY = {"dirichlet_fraction": 0.0, "temperature": 0.0}


def chance_tables(seed, actions, outcomes):
    """A random MDP with its exact Q values. Afterstate (s, a) is the row s × actions + a."""
    random, shape = np.random.default_rng(seed), (STATES * actions, outcomes)
    tables = {"odds": random.dirichlet(np.ones(outcomes), shape[0]), "reward": random.normal(size=shape)}
    tables |= {"next": random.integers(STATES, size=shape), "value": np.zeros(STATES)}
    for _ in range(200):
        tables["q"] = (tables["odds"] * (tables["reward"] + DISCOUNT * tables["value"][tables["next"]])).sum(1)
        tables["value"] = tables["q"].reshape(STATES, actions).max(1)
    return jax.tree.map(jnp.asarray, tables | {"logits": 0.1 * random.normal(size=(STATES, actions))})


def chance_search(function, seen=lambda *indices: None, **options):
    def decide(tables, key, action, state):
        seen(action, tables["logits"].shape[1])
        row = state * tables["logits"].shape[1] + action
        odds = jnp.log(tables["odds"][row])
        return mctx.DecisionRecurrentFnOutput(chance_logits=odds, afterstate_value=tables["q"][row]), row

    def resolve(tables, key, outcome, row):
        seen(outcome, tables["odds"].shape[1])
        state, reward = tables["next"][row, outcome], tables["reward"][row, outcome]
        fields = {"value": tables["value"][state], "reward": reward, "discount": jnp.full(len(row), DISCOUNT)}
        return mctx.ChanceRecurrentFnOutput(action_logits=tables["logits"][state], **fields), state

    def search(tables):
        root = mctx.RootFnOutput(prior_logits=tables["logits"], value=tables["value"], embedding=jnp.arange(STATES))
        return function(tables, KEY, root, decide, resolve, **options)

    return jax.jit(search)


@pytest.mark.parametrize(("engine", "actions", "outcomes"), [("mctx", 4, 2), ("loop_free", 2, 5)])
def test_chance_nodes_give_mctxs_visits_and_values(engine, actions, outcomes):
    tables = chance_tables(0, actions, outcomes)
    ours = chance_search(stochastic_muzero_policy, num_simulations=30, engine=engine, **GREEDY)(tables)
    stock = chance_search(mctx.stochastic_muzero_policy, num_simulations=30, **GREEDY)(tables)
    np.testing.assert_allclose(ours.action_weights, stock.action_weights)
    np.testing.assert_allclose(ours.search_tree.node_values, stock.search_tree.node_values, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"qtransform": qtransform_by_mean_q},
        {
            "policy": functools.partial(
                sampled_muzero_policy, policy=gumbel_muzero_policy, proposal=categorical_proposal(3)
            )
        },
    ],
)
def test_neither_function_sees_an_index_out_of_range(options):
    in_range = []

    def seen(index, count):
        jax.debug.callback(lambda index: in_range.append(((index >= 0) & (index < count)).all()), index)

    output = chance_search(stochastic_muzero_policy, seen, num_simulations=20, **options)(chance_tables(1, 2, 5))
    jax.effects_barrier()
    assert len(in_range) == 40 and all(in_range) and set(output.action.tolist()) == {0, 1}


@pytest.mark.newest
def test_with_exact_values_search_picks_the_expectimax_move():
    tables = chance_tables(2, 3, 4)
    options = {"policy": gumbel_muzero_policy, "gumbel_scale": 0.0, "batch_rounds": True}
    output = chance_search(stochastic_muzero_policy, num_simulations=3, **options)(
        tables | {"logits": 0 * tables["logits"]}
    )
    np.testing.assert_array_equal(output.action, tables["q"].reshape(STATES, 3).argmax(1))


def test_the_value_error_shrinks_with_simulations():
    tables = chance_tables(3, 2, 2)
    blind = tables | {"value": 0 * tables["value"], "q": 0 * tables["q"]}
    searches = (chance_search(stochastic_muzero_policy, num_simulations=n, engine="mctx", **GREEDY) for n in (8, 200))
    few, many = (jnp.abs(search(blind).search_tree.node_values[:, 0] - tables["value"]).mean() for search in searches)
    assert many < 0.7 * few


def test_a_hand_worked_tree_with_a_chance_node():
    """One action. Outcomes of odds 0.7 and 0.3 pay 1 and 5, and lead to states that are worth 10 and 20."""
    tables = {"odds": [0.7, 0.3], "reward": [1.0, 5.0], "next": [0, 1], "q": 2.0, "logits": [0.0]}
    tables = {name: jnp.array([row] * STATES) for name, row in tables.items()}
    tables["value"] = jnp.zeros(STATES).at[:2].set(jnp.array([10.0, 20.0]))
    tree = chance_search(stochastic_muzero_policy, num_simulations=4, engine="loop_free")(tables).search_tree
    # The afterstate; outcome 0; outcome 0 again, since 0.7 / 2 > 0.3, and on to its afterstate; then outcome 1.
    returns = [2, 1 + DISCOUNT * 10, 1 + DISCOUNT * 2, 5 + DISCOUNT * 20]
    assert tree.children_visits[5, 1].tolist() == [2, 1]
    np.testing.assert_allclose(tree.node_values[5, :2], [sum(returns) / 5, sum(returns) / 4], rtol=1e-6)


def test_sampled_search_tends_to_full_search_and_samples_only_legal_actions():
    tables = jax.tree.map(jnp.asarray, models.random_tables(0, 5))
    root, invalid = models.root_of(tables, jnp.arange(models.STATES)), jnp.eye(5)[jnp.arange(models.STATES) % 5]
    arguments = KEY, root, models.recurrent_fn, 20, invalid
    full = jax.jit(lambda: muzero_policy(tables, *arguments, **GREEDY, engine="mctx").action_weights)()

    def distance(count):
        proposal = categorical_proposal(count, uniform=0.5)  # far from the policy, so the correction matters
        output = jax.jit(
            lambda: sampled_muzero_policy(tables, *arguments, proposal=proposal, **GREEDY, engine="mctx")
        )()
        weights = (jax.nn.one_hot(output.sampled_actions, 5) * output.action_weights[..., None]).sum(1)
        assert not (weights * invalid).any() and not invalid[jnp.arange(len(invalid)), output.action].any()
        return jnp.abs(weights - full).sum(1).mean() / 2

    few, many = distance(3), distance(100)
    assert many < 0.1 and many < few / 4


@pytest.mark.parametrize(
    ("policy", "options"),
    [(muzero_policy, GREEDY), (gumbel_muzero_policy, {"gumbel_scale": 0.0, "max_num_considered_actions": 32})],
)
def test_sampled_search_finds_a_continuous_optimum(policy, options):
    best = jnp.linspace(-0.8, 0.8, 16)

    def uniform(key, prior):
        return Samples(jax.random.uniform(key, (len(prior), 32, 1), minval=-1, maxval=1), jnp.zeros((len(prior), 32)))

    def one_step(params, key, action, goal):
        zeros, reward = jnp.zeros(len(goal)), -jnp.abs(action[:, 0] - goal)
        return mctx.RecurrentFnOutput(reward=reward, discount=zeros, prior_logits=zeros[:, None], value=zeros), goal

    root = mctx.RootFnOutput(prior_logits=jnp.zeros((16, 1)), value=jnp.zeros(16), embedding=best)
    hopeful = {
        "qtransform": functools.partial(mctx.qtransform_by_min_max, min_value=-0.2, max_value=0),
        "pb_c_init": 4.0,
    }
    options = options | (hopeful if policy is muzero_policy else {})
    output = sampled_muzero_policy(
        None, KEY, root, one_step, 200, max_depth=1, proposal=uniform, policy=policy, engine="mctx", **options
    )
    assert output.action.shape == (16, 1) and jnp.abs(output.action[:, 0] - best).mean() < 0.05
