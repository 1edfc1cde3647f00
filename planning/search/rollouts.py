"""Search in the true simulator, and classical Monte Carlo tree search with it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from dm_env import TimeStep

from ...envs.protocols import LAST, LEGAL_ACTIONS, TO_PLAY, Env, lookup
from . import engines
from .loop_free import Problem, Rules
from .qtransforms import IMPOSSIBLE
from .types import RecurrentFnOutput, RootFnOutput

Evaluate = Callable[[Any, jax.Array, Any, TimeStep], tuple[jax.Array, jax.Array]]
"""`(params, key, states, time steps) -> ([B, A] logits, [B] values for the player to move)`."""


def only_legal(logits: jax.Array, observation: Any) -> jax.Array:
    """Where no action is legal, as at the end of some games, the logits stay as they are."""
    legal = lookup(observation, LEGAL_ACTIONS)
    return logits if legal is None else jnp.where((legal == 0) & legal.any(-1, keepdims=True), IMPOSSIBLE, logits)


@dataclasses.dataclass(frozen=True)
class GameTree:
    """An `Env` in the form that search takes, with legal moves masked at every depth. Turns need not alternate.

    A random environment is sampled once for each edge.
    """

    env: Env
    evaluate: Evaluate
    discount: float = 1.0

    def root(self, params: Any, key: jax.Array, state: Any, timestep: TimeStep) -> Any:
        logits, value = self.evaluate(params, key, state, timestep)
        embedding = state, lookup(timestep.observation, TO_PLAY), timestep.step_type == LAST, value
        return RootFnOutput(prior_logits=only_legal(logits, timestep.observation), value=value, embedding=embedding)

    def recurrent(self, params: Any, key: jax.Array, action: jax.Array, embedding: Any) -> tuple[Any, Any]:
        (state, mover, ended, last_value), (step_key, leaf_key) = embedding, jax.random.split(key)
        state, timestep, discount = advance(self.env, step_key, state, mover, action, self.discount)
        # What an environment does after LAST is undefined.
        leaf = self.root(
            params, leaf_key, state, timestep._replace(step_type=jnp.where(ended, LAST, timestep.step_type))
        )
        over = ended | (timestep.discount == 0)
        step = RecurrentFnOutput(
            reward=jnp.where(ended, last_value, timestep.reward),  # so that a time limit keeps its value
            discount=jnp.where(over, 0, discount),
            prior_logits=leaf.prior_logits,
            value=jnp.where(over, 0, leaf.value),
        )
        return step, (*leaf.embedding[:-1], step.value)


def advance(
    env: Env, key: jax.Array, state: Any, mover: Any, action: jax.Array, discount: float
) -> tuple[Any, TimeStep, jax.Array]:
    """Steps a batch. The discount that comes back is negative where the turn has passed to the other player."""
    state, timestep = jax.vmap(env.step)(state, jax.random.split(key, len(action)), action)
    same_player = True if mover is None else mover == timestep.observation[TO_PLAY]
    return state, timestep, jnp.where(same_player, discount, -discount) * timestep.discount


def play_out(env: Env, policy: Callable[[Any], jax.Array], key: jax.Array, state: Any, timestep: TimeStep) -> jax.Array:
    """The `[B]` returns, for the player to move, of sampling from `policy(observations)` to each episode's end."""

    def turn(observation: Any) -> tuple[jax.Array, Any]:
        return only_legal(policy(observation), observation), lookup(observation, TO_PLAY)

    def move(carry: Any) -> Any:
        key, state, (logits, mover), total, weight = carry
        key, action_key, step_key = jax.random.split(key, 3)
        state, timestep, sign = advance(env, step_key, state, mover, jax.random.categorical(action_key, logits), 1.0)
        total += jnp.where(weight == 0, 0, weight * timestep.reward)
        weight = jnp.where((weight == 0) | (timestep.step_type == LAST), 0, weight * sign)
        return key, state, turn(timestep.observation), total, weight

    playing = (timestep.step_type != LAST).astype(jnp.float32)
    start = key, state, turn(timestep.observation), jnp.zeros_like(playing), playing
    return jax.lax.while_loop(lambda carry: carry[-1].any(), move, start)[3]


def uct_action_selection(key: jax.Array, tree: Any, node: jax.Array, depth: Any, *, exploration: float) -> jax.Array:
    """UCB1 (Kocsis and Szepesvári 2006): each possible action once, in random order, then Q + c √(ln N / n)."""
    visits = tree.children_visits[node]
    bound = tree.qvalues(node) + exploration * jnp.sqrt(jnp.log(tree.node_visits[node]) / jnp.maximum(visits, 1))
    score = jnp.where(visits > 0, bound, 1e3 * (1 + jax.random.uniform(key, visits.shape)))
    return jnp.argmax(jnp.where(tree.children_prior_logits[node] > IMPOSSIBLE, score, -jnp.inf)).astype(jnp.int32)


def rollout_mcts(
    env: Env, key: jax.Array, state: Any, timestep: TimeStep, rollouts: int, exploration: float = math.sqrt(2)
) -> jax.Array:
    """The `[B]` most visited actions of UCT with one random rollout from each new leaf. Returns lie in [−1, 1]."""

    def uniform(observation: Any) -> jax.Array:
        return jnp.zeros(observation[LEGAL_ACTIONS].shape)

    def evaluate(_: Any, key: jax.Array, state: Any, timestep: TimeStep) -> tuple[jax.Array, jax.Array]:
        return uniform(timestep.observation), play_out(env, uniform, key, state, timestep)

    game, (root_key, search_key) = GameTree(env, evaluate), jax.random.split(key)
    root = game.root(None, root_key, state, timestep)
    rules = Rules(functools.partial(uct_action_selection, exploration=exploration), root=None, reach="node")
    nothing_invalid = jnp.zeros_like(root.prior_logits)
    problem = Problem(None, search_key, root, game.recurrent, rules, rollouts, None, nothing_invalid, None)
    # Its trees are wide and shallow, where a CPU walks down faster than it reads all nodes.
    summary = engines.run(problem, "mctx" if jax.default_backend() == "cpu" else "loop_free").summary()
    return jnp.argmax(summary.visit_counts + (summary.qvalues + 2) / 4 * (summary.visit_counts > 0), axis=-1)
