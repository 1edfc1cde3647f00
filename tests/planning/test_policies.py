"""What the policies promise, against exact answers."""

import functools
import itertools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mctx._src import seq_halving

from helpers.models import STATES, exact_qvalues, random_tables, recurrent_fn, root_of
from planax.planning import gumbel_muzero_policy, muzero_policy, qtransform_by_tree_min_max
from planax.planning.search.halving import round_widths

KEY = jax.random.key(0)
ROUNDS = functools.partial(gumbel_muzero_policy, batch_rounds=True)


def compiled(policy, repeats=1, model=recurrent_fn, **options):
    @jax.jit
    def search(tables, invalid=None):
        root = root_of(tables, jnp.tile(jnp.arange(STATES), repeats))
        return policy(tables, KEY, root, model, invalid_actions=invalid, **options)

    return search


@given(considered=st.integers(1, 40), simulations=st.integers(1, 300))
def test_rounds_are_mctxs_halving_schedule(considered, simulations):
    visits = seq_halving.get_sequence_of_considered_visits(considered, simulations)
    assert round_widths(considered, simulations) == [len(list(same)) for _, same in itertools.groupby(visits)]


def test_rounds_choose_as_well_as_mctx_where_q_is_known():
    searches = {
        "mctx": compiled(mctx.gumbel_muzero_policy, 16, num_simulations=32),
        "rounds": compiled(ROUNDS, 16, num_simulations=32),
        "prior": compiled(ROUNDS, 16, num_simulations=1),
    }
    regrets = {name: [] for name in searches}
    for seed in range(12):
        tables = random_tables(seed, 18)
        qvalues = exact_qvalues(tables)
        tables["value"] = (qvalues.max(1) + tables["value"]).astype(np.float32)  # so that depth helps
        regret = np.tile(qvalues.max(1, keepdims=True) - qvalues, (16, 1))
        for name, search in searches.items():
            output = search(tables)
            chosen = regret[np.arange(len(regret)), output.action]
            regrets[name].append([chosen.mean(), (regret * output.action_weights).sum(1).mean()])
    stock, rounds, prior = (np.mean(regrets[name], axis=0) for name in searches)
    assert (rounds < 1.03 * stock).all()
    assert (rounds < 0.7 * prior).all()


def test_rounds_build_a_consistent_tree_with_four_model_calls():
    sizes = []

    def counting(tables, key, action, embedding):
        jax.debug.callback(lambda: sizes.append(len(action) // STATES), ordered=True)
        return recurrent_fn(tables, key, action, embedding)

    tables = random_tables(0, 18, discount=-0.9)
    tree = compiled(ROUNDS, model=counting, num_simulations=32)(tables).search_tree
    stock = compiled(mctx.gumbel_muzero_policy, num_simulations=32)(tables).search_tree
    jax.effects_barrier()
    assert sizes == [16, 8, 4, 4]
    np.testing.assert_array_equal(np.sort(tree.children_visits[:, 0]), np.sort(stock.children_visits[:, 0]))
    np.testing.assert_array_equal(tree.node_visits, 1 + tree.children_visits.sum(-1))
    qvalues = tree.children_rewards + tree.children_discounts * tree.children_values
    backed_up = tree.raw_values + (tree.children_visits * qvalues).sum(-1)
    np.testing.assert_allclose(tree.node_values, backed_up / tree.node_visits, atol=1e-5)
    # A subtree depends only on how often it is visited, so it is mctx's wherever the visits are.
    same = tree.children_visits[:, 0] == stock.children_visits[:, 0]
    assert same.mean() > 0.9
    np.testing.assert_allclose(tree.children_values[:, 0][same], stock.children_values[:, 0][same], atol=1e-5)


@pytest.mark.parametrize(
    ("policy", "options"),
    [(muzero_policy, {"temperature": 1e3}), (ROUNDS, {"max_num_considered_actions": 4, "max_depth": 2})],
)
def test_only_legal_actions_are_searched_and_played(policy, options):
    search = compiled(policy, num_simulations=12, **options)
    tables, random = random_tables(0, 8), np.random.default_rng(0)
    for legal_count in 1, 2, 4, 7:
        invalid = random.permuted(np.tile(np.arange(8) >= legal_count, (STATES, 1)), axis=1)
        output = search(tables | {"logits": tables["logits"] + 200 * invalid}, invalid)
        visits = np.asarray(output.search_tree.children_visits[:, 0])
        assert not invalid[np.arange(STATES), output.action].any()
        assert (visits.sum(1) == 12).all() and not visits[invalid].any()
        assert not output.action_weights[invalid].any()
        assert np.isfinite(output.search_tree.node_values).all()  # the model saw no action out of range


@pytest.mark.parametrize("engine", ["mctx", "loop_free"])
def test_statistics_are_float32_for_a_bfloat16_model(engine):
    tables = jax.tree.map(lambda x: x.astype(jnp.bfloat16) if x.dtype.kind == "f" else x, random_tables(0, 3))
    search = compiled(gumbel_muzero_policy, num_simulations=6, engine=engine)
    exact = search(jax.tree.map(lambda x: x.astype(np.float32) if x.dtype == jnp.bfloat16 else x, tables))
    np.testing.assert_array_equal(search(tables).search_tree.node_values, exact.search_tree.node_values)


def test_with_exact_values_two_player_search_finds_the_minimax_move():
    tables = random_tables(3, 4, discount=-0.9)
    qvalues = exact_qvalues(tables)
    tables |= {"value": qvalues.max(1).astype(np.float32), "logits": 0 * tables["logits"]}
    output = compiled(ROUNDS, num_simulations=4, gumbel_scale=0.0)(tables)
    np.testing.assert_array_equal(output.action, qvalues.argmax(1))


def test_tree_min_max_rescales_by_the_whole_tree():
    def paying_its_depth(params, key, action, depth):
        zeros = jnp.zeros(1)
        prefers_first = jnp.array([[9.0, 0.0]])
        return mctx.RecurrentFnOutput(reward=depth, discount=zeros, prior_logits=prefers_first, value=zeros), depth + 1

    root = mctx.RootFnOutput(prior_logits=jnp.array([[9.0, 0.0]]), value=jnp.zeros(1), embedding=jnp.ones(1))
    tree = muzero_policy(None, KEY, root, paying_its_depth, 3, dirichlet_fraction=0).search_tree
    tree = jax.tree.map(lambda x: x[0], tree)  # a chain whose edges have Q = 1, 2, 3
    scores = [qtransform_by_tree_min_max(tree, node) for node in range(4)]
    np.testing.assert_allclose(scores, [[0, 0], [0.5, 0], [1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "fast"}, "engine must be one of"),
        ({"engine": "mctx", "batch_rounds": True}, "needs the loop-free engine"),
        ({"max_depth": 0}, "max_depth"),
        ({"max_num_considered_actions": 0}, "max_num_considered_actions"),
    ],
)
def test_refuses_impossible_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        compiled(gumbel_muzero_policy, num_simulations=2, **options)(random_tables(0, 3))
