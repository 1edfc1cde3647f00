"""A search engine that runs mctx's selection rules without mctx's two `while` loops per simulation.

Every node remembers the action that the rule would take there next. A simulation reads its whole path off
those choices (`simulation.py`), then the rule scores again the nodes whose statistics changed.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from .nodes import NONE, Nodes, as_tree, plant, take
from .qtransforms import Reach, q_range
from .simulation import simulate


@dataclasses.dataclass(frozen=True)
class Rules:
    """Selection rules in mctx's form."""

    interior: Callable[..., Any]  # (key, tree, node, depth) -> action
    root: Callable[..., Any] | None  # (key, tree, node) -> action; None for `interior` at depth 0
    reach: Reach  # with "node", a node keeps its choice until its own statistics change


@dataclasses.dataclass(frozen=True)
class Problem:
    """What both engines are given: `mctx.search`'s arguments."""

    params: Any
    key: jax.Array
    root: Any
    recurrent_fn: Any
    rules: Rules
    num_simulations: int
    max_depth: int | None
    invalid_actions: jax.Array
    extra_data: Any
    loop_fn: Callable[..., Any] = jax.lax.fori_loop


def search(problem: Problem) -> Any:
    """The `mctx.Tree` that `mctx.search` builds, tie-breaking noise and rounding aside."""

    def root_actions(nodes: Nodes, keys: jax.Array, _round: Any, _width: int) -> jax.Array:
        if problem.rules.root is None:
            return nodes.choice[:, :1]
        return jax.vmap(problem.rules.root, (0, 0, None))(keys, _root_view(problem, nodes), 0)[:, None]

    return _grow(problem, [1] * problem.num_simulations, root_actions)


def search_in_rounds(problem: Problem, widths: Sequence[int], survivors: Callable[..., jax.Array]) -> Any:
    """Expands `widths[r]` leaves per root in round r, with one call of the model.

    `survivors(tree, r, width)` gives the distinct root actions of round r for one unbatched tree.
    """

    def root_actions(nodes: Nodes, _keys: jax.Array, round_: Any, width: int) -> jax.Array:
        return jax.vmap(lambda tree: survivors(tree, round_, width))(_root_view(problem, nodes))

    return _grow(problem, widths, root_actions)


def _grow(problem: Problem, widths: Sequence[int], root_actions: Callable[..., jax.Array]) -> Any:
    batch, limit = problem.root.value.shape[0], int(problem.max_depth or problem.num_simulations)
    # Drawn apart from the model's keys, whose chain then costs nothing when the model ignores them.
    tie_keys = jax.random.split(jax.random.fold_in(problem.key, 3), (len(widths) + 1, batch))

    def run_round(round_: Any, carry: Any, *, width: int, offset: int, deepest: int, last: bool) -> Any:
        key, nodes = carry
        key, _, model_key = jax.random.split(key, 3)  # the keys that mctx gives the model
        model = functools.partial(problem.recurrent_fn, problem.params, model_key)
        actions = root_actions(nodes, tie_keys[round_], round_, width).astype(jnp.int32)
        max_depth = min(deepest, limit)
        nodes, changed = simulate(nodes, model, actions, offset + round_ * width, max_depth, max_depth < deepest)
        return key, nodes if last else _rescore_changed(problem, nodes, tie_keys[round_ + 1], changed)

    nodes = plant(problem.root, problem.num_simulations + 1)
    if problem.rules.reach != "node":  # or XLA spends seconds working out the empty trees' statistics as it compiles
        nodes = nodes._replace(stacked_links=jax.lax.optimization_barrier(nodes.stacked_links))
    if problem.rules.root is None:
        zero = jnp.int32(0)
        first = jax.vmap(problem.rules.interior, (0, 0, None, None))(
            tie_keys[0], _root_view(problem, nodes), zero, zero
        )
        nodes = nodes._replace(choice=nodes.choice.at[:, 0].set(first))
    carry, start = (problem.key, nodes), 0
    for width, same in itertools.groupby(widths):
        stop = start + len(list(same))
        body = functools.partial(
            run_round,
            width=width,
            offset=1 + sum(widths[:start]) - start * width,
            deepest=stop,  # a round deepens a tree by one level at most
            last=start + 1 == len(widths),
        )
        carry = body(start, carry) if stop == start + 1 else problem.loop_fn(start, stop, body, carry)
        start = stop
    return as_tree(carry[1], problem.invalid_actions, problem.extra_data)


def _root_view(problem: Problem, nodes: Nodes) -> Any:
    only = jnp.zeros_like(nodes.choice[:, :1]) if problem.rules.reach == "node" else None
    return as_tree(nodes, problem.invalid_actions, problem.extra_data, only)


def _rescore_changed(problem: Problem, nodes: Nodes, keys: jax.Array, changed: jax.Array) -> Nodes:
    """Brings the choices up to date after the `[B, K, D]` nodes changed, by the cheapest exact route."""
    batch, size, num_actions = nodes.logits.shape
    if problem.rules.root is not None:
        changed = changed[..., 1:]
    _, lanes, depths = changed.shape
    span = min(depths, _depths_per_pass(batch, size, num_actions))
    if problem.rules.reach != "node" or lanes * span >= size - 1:
        return nodes._replace(choice=_choices(problem, nodes, keys, None))

    def rescore_span(index: Any, choice: jax.Array) -> jax.Array:
        some = jax.lax.dynamic_slice_in_dim(changed, index * span, span, axis=2).reshape(batch, -1)
        at = jnp.arange(batch)[:, None], jnp.where(some == NONE, size, some)
        return choice.at[at].set(_choices(problem, nodes, keys, some), mode="drop")

    if span == depths:
        return nodes._replace(choice=rescore_span(0, nodes.choice))
    passes = -(-jnp.any(changed != NONE, axis=(0, 1)).sum() // span)
    return nodes._replace(choice=jax.lax.fori_loop(0, passes, rescore_span, nodes.choice))


def _depths_per_pass(batch: int, size: int, num_actions: int) -> int:
    """Paths are rescored a few depths at a time, as far down as the deepest goes."""
    if jax.default_backend() == "cpu":
        return 4
    # An accelerator waits for the host at each pass, which pays only when a whole tree is slow to score.
    return size if batch * size * num_actions < 2**22 else max(8, size // 8)


def _choices(problem: Problem, nodes: Nodes, keys: jax.Array, only: jax.Array | None) -> jax.Array:
    """The interior rule's action at all nodes, or at `only` the given `[B, M]` ones."""
    rule = problem.rules.interior

    def one_tree(key: jax.Array, tree: Any, depth: jax.Array) -> jax.Array:
        if problem.rules.reach == "tree":
            return jax.vmap(rule, (None, None, 0, 0))(key, tree, jnp.arange(len(depth)), depth)
        # Scoring node 0 of one-node trees is a reshape, where indexing the whole tree is a gather.
        shared = {"root_invalid_actions": tree.root_invalid_actions, "extra_data": tree.extra_data}
        shared["embeddings"] = q_range(tree) if problem.rules.reach == "range" else None
        per_node = tree.replace(root_invalid_actions=None, extra_data=None, embeddings=None)
        single = jax.tree.map(lambda x: x[:, None], per_node)
        return jax.vmap(lambda one, at: rule(key, one.replace(**shared), jnp.int32(0), at))(single, depth)

    tree = as_tree(nodes, problem.invalid_actions, problem.extra_data, only)
    depth = nodes.links.depth
    return jax.vmap(one_tree)(keys, tree, depth if only is None else take(depth, only))
