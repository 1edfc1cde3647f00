"""The loop-free engine builds the trees that stock mctx builds."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers.models import STATES, random_tables, recurrent_fn, root_of
from planax import planning
from planax.planning.returns import suffix_returns
from planax.planning.search import loop_free

ACTIONS = 5


def reads_the_parent(tree, node):
    """A user's Q transform that looks beyond its node, and at the parts of Q."""
    above = tree.node_values[jnp.maximum(tree.parents[node], 0)]
    return jax.nn.sigmoid(tree.children_values[node] + 2 * tree.children_rewards[node] - above)


CASES = {
    "puct": ("muzero_policy", {"num_simulations": 40}),
    "puct, depth 3": ("muzero_policy", {"num_simulations": 20, "max_depth": 3, "dirichlet_fraction": 0.0}),
    "puct, depth 1": ("muzero_policy", {"num_simulations": 8, "max_depth": 1, "dirichlet_fraction": 0.0}),
    "puct, whole tree": (
        "muzero_policy",
        {"num_simulations": 20, "qtransform": planning.qtransform_by_tree_min_max, "dirichlet_fraction": 0.0},
    ),
    "gumbel": ("gumbel_muzero_policy", {"num_simulations": 36, "max_num_considered_actions": 4}),
    "gumbel, depth 2": ("gumbel_muzero_policy", {"num_simulations": 20, "max_depth": 2}),
    "gumbel, own transform": ("gumbel_muzero_policy", {"num_simulations": 12, "qtransform": reads_the_parent}),
}


def searcher(library, case, **options):
    name, arguments = CASES[case]

    @jax.jit
    def search(tables, key, invalid):
        root = root_of(tables, jnp.arange(STATES))
        policy = getattr(library, name)
        output = policy(tables, key, root, recurrent_fn, invalid_actions=invalid, **arguments, **options)
        embeddings = output.search_tree.embeddings
        embeddings = embeddings | {"key": jax.random.key_data(embeddings["key"])}
        return output.replace(search_tree=output.search_tree.replace(embeddings=embeddings))

    return search


cached_searcher = functools.cache(searcher)


def assert_same_outputs(ours, theirs, seed, discount):
    tables = random_tables(seed, ACTIONS, discount) | {"noise": 0.1}
    random = np.random.default_rng(seed)
    invalid = random.random((STATES, ACTIONS)) < 0.3
    invalid[np.arange(STATES), random.integers(ACTIONS, size=STATES)] = False
    got, expected = (jax.device_get(search(tables, jax.random.key(seed), invalid)) for search in (ours, theirs))

    # Rounding can tip a near tie, after which the two trees part ways.
    same = (got.search_tree.children_index == expected.search_tree.children_index).all((1, 2))
    assert same.sum() >= STATES - 1
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for (path, mine), stock in zip(jax.tree.leaves_with_path(got), jax.tree.leaves(expected), strict=True):
        assert mine.dtype == stock.dtype, path
        np.testing.assert_allclose(mine[same].astype(float), stock[same].astype(float), atol=2e-4, err_msg=str(path))
    assert not invalid[np.arange(STATES), got.action].any()


@pytest.mark.parametrize("case", CASES)
@given(seed=st.integers(0, 1000), discount=st.sampled_from([0.9, 1.0, -1.0]))
def test_loop_free_gives_mctxs_output(case, seed, discount):
    ours = cached_searcher(planning, case, engine="loop_free")
    assert_same_outputs(ours, cached_searcher(mctx, case), seed, discount)


@pytest.mark.parametrize("case", ["puct, depth 3", "gumbel"])
def test_the_mctx_engine_gives_mctxs_output(case):
    assert_same_outputs(searcher(planning, case, engine="mctx"), cached_searcher(mctx, case), 0, 0.9)


@pytest.mark.parametrize("case", ["puct, depth 3", "gumbel"])
def test_the_accelerators_route_gives_mctxs_output(case, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert loop_free._depths_per_pass(STATES, 40, ACTIONS) == 40
    assert_same_outputs(searcher(planning, case), cached_searcher(mctx, case), 0, 0.9)


def test_accelerators_get_a_search_with_no_data_dependent_loop(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    arguments = random_tables(0, ACTIONS), jax.random.key(0), None
    assert "while" not in str(jax.make_jaxpr(searcher(planning, "puct, whole tree"))(*arguments))
    assert "while" in str(jax.make_jaxpr(searcher(planning, "puct, whole tree", engine="mctx"))(*arguments))


@given(st.lists(st.tuples(st.floats(-5, 5), st.sampled_from([0, 0.5, 1, -1])), min_size=9, max_size=9))
def test_suffix_returns_follow_the_recursion(steps):
    expected = [0.0]
    for reward, discount in reversed(steps):
        expected.insert(0, reward + discount * expected[0])
    np.testing.assert_allclose(suffix_returns(*jnp.array(steps).T), expected[:-1], atol=1e-4)
