"""Chance nodes (Antonoglou et al. 2022): an action leads to an afterstate, and an outcome from there to a state."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .loop_free import Problem
from .qtransforms import IMPOSSIBLE
from .types import RecurrentFnOutput


class ChanceModel(NamedTuple):
    """The two functions of `mctx.stochastic_muzero_policy`. Every policy takes this in place of a `recurrent_fn`.

    Each is called on the whole batch. Where it is the other's turn, it gets the index 0 and its result is dropped.
    """

    decision_fn: Callable[..., Any]  # (params, key, action, state) -> (DecisionRecurrentFnOutput, afterstate)
    chance_fn: Callable[..., Any]  # (params, key, outcome, afterstate) -> (ChanceRecurrentFnOutput, state)


class ChanceEmbedding(NamedTuple):
    state: Any
    afterstate: Any
    is_afterstate: jax.Array


def with_chance_nodes(problem: Problem, model: ChanceModel) -> Problem:
    """The same search in a tree whose odd levels are chance nodes. Nodes have max(A, C) edges."""
    root = problem.root
    batch, num_actions = root.prior_logits.shape
    shapes = jax.eval_shape(model.decision_fn, problem.params, problem.key, jnp.zeros(batch, int), root.embedding)
    width = max(num_actions, shapes[0].chance_logits.shape[-1])

    def widen(array: jax.Array, value: Any = IMPOSSIBLE) -> jax.Array:
        return jnp.pad(array.astype(root.value.dtype), ((0, 0), (0, width - array.shape[-1])), constant_values=value)

    def recurrent_fn(params: Any, key: jax.Array, index: jax.Array, at: ChanceEmbedding) -> tuple[Any, Any]:
        def by_kind(of_action: jax.Array, of_outcome: jax.Array) -> jax.Array:
            return jax.vmap(jnp.where)(at.is_afterstate, of_outcome, of_action)

        zeros, keys = jnp.zeros_like(index), jax.random.split(key)
        chosen, afterstate = model.decision_fn(params, keys[0], by_kind(index, zeros), at.state)
        drawn, state = model.chance_fn(params, keys[1], by_kind(zeros, index), at.afterstate)
        step = RecurrentFnOutput(
            reward=jnp.where(at.is_afterstate, drawn.reward, 0),
            discount=jnp.where(at.is_afterstate, drawn.discount, 1),
            prior_logits=by_kind(widen(chosen.chance_logits), widen(drawn.action_logits)),
            value=by_kind(chosen.afterstate_value, drawn.value),
        )
        state, afterstate = jax.tree.map(by_kind, (at.state, afterstate), (state, at.afterstate))
        return step, ChanceEmbedding(state, afterstate, ~at.is_afterstate)

    def interior(key: jax.Array, tree: Any, node: jax.Array, depth: jax.Array) -> jax.Array:
        action = problem.rules.interior(key, tree, node, depth)
        # A Q transform that thinks well of unvisited edges could pick one of those that only widen the node.
        action = jnp.where(action < num_actions, action, tree.children_prior_logits[node].argmax())
        return jnp.where(depth % 2 == 1, most_owed_outcome(tree, node), action)

    afterstate = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes[1])
    embedding = ChanceEmbedding(root.embedding, afterstate, jnp.zeros(batch, bool))
    return dataclasses.replace(
        problem,
        root=root.replace(prior_logits=widen(root.prior_logits), embedding=embedding),
        recurrent_fn=recurrent_fn,
        rules=dataclasses.replace(problem.rules, interior=interior),
        invalid_actions=widen(problem.invalid_actions, 1),
        extra_data=jax.tree.map(lambda x: widen(x, 0), problem.extra_data),
    )


def most_owed_outcome(tree: Any, node: jax.Array) -> jax.Array:
    """argmax σ(c) / (N(c) + 1), which makes the visits follow σ with less variance than sampling."""
    chances = jax.nn.softmax(tree.children_prior_logits[node])
    return jnp.argmax(chances / (tree.children_visits[node] + 1)).astype(jnp.int32)
