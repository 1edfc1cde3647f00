"""The exact answers of general value functions in a finite MDP."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from dm_env import specs as dm_specs

from ...envs.protocols import Specs
from ...envs.tabular.mdp import TabularMDP
from ...planning.divergence import require_finite
from ...planning.exact.backup import expected, follow
from ...planning.exact.evaluation import accumulate
from ..classical.transitions import Transition
from .definition import GVF, Questions, as_questions

AT_ONCE = 2**22  # numbers held for the outcomes of some states


class Answers(NamedTuple):
    """N is there for `Questions`, and D for a vector cumulant."""

    values: jax.Array  # [S, N, D]
    action_values: jax.Array  # [S, N, A, D]


def evaluate(mdp: TabularMDP, asked: GVF | Questions) -> Answers:
    """By a direct solve. A cumulant sees each pair's expected reward, so it must be linear in the reward.

    Raises:
        FloatingPointError: if from some state a question never ends, so that its sum has no limit.
    """
    specs = Specs(dm_specs.DiscreteArray(mdp.num_states), dm_specs.DiscreteArray(mdp.num_actions))
    questions, count, shape = as_questions(asked, specs)

    @jax.jit
    def answer_all(mdp: TabularMDP) -> Answers:
        answers = jax.lax.map(lambda row: _answer(mdp, questions.ask(row).checked(specs), shape), questions.parameters)
        return jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1) if count else x[0], answers)

    cause = "a question has no finite answer: its continuation stays at 1, or its policy takes an unavailable action."
    return require_finite(answer_all(mdp), cause)


def _answer(mdp: TabularMDP, gvf: GVF, shape: tuple[int, ...]) -> Answers:
    states, cumulants = jnp.arange(mdp.num_states), _expected_cumulants(mdp, gvf, math.prod(shape))
    policy, continuation = jax.vmap(gvf.policy)(states), jax.vmap(gvf.continuation)(states) * ~mdp.terminal
    # A cumulant of 1 gives the expected duration, which shows whether the solve means anything.
    columns = jnp.column_stack([(policy[..., None] * cumulants).sum(1), jnp.ones(len(states))])
    totals = accumulate(mdp, policy, columns, continuation)
    values, durations = totals[:, :-1], totals[:, -1]
    ends = (durations > 0) & (durations * jnp.finfo(totals.dtype).eps < 0.05)
    values = jnp.where((ends & follow(mdp, policy).available[:, 0]).all(), values, jnp.nan)
    following = jax.vmap(expected, (None, 1), -1)(mdp, continuation[:, None] * values)
    return Answers(*(x.reshape(*x.shape[:-1], *shape) for x in (values, cumulants + following)))


def _expected_cumulants(mdp: TabularMDP, gvf: GVF, width: int) -> jax.Array:
    """`[S, A, D]`. As in `TabularEnv`, what a row lacks of one ends the episode in the state that was left."""

    def of_pair(
        state: jax.Array, action: jax.Array, reward: jax.Array, successors: jax.Array, row: jax.Array
    ) -> jax.Array:
        arrivals, chances = jnp.append(successors, state), jnp.append(row, (1 - row.sum()).clip(0))
        discounts = jnp.append(~mdp.terminal[successors], False).astype(row.dtype)
        cumulants = jax.vmap(lambda to, on: gvf.cumulant(Transition(state, action, reward, on, to, 1.0)))(
            arrivals, discounts
        )
        return (chances[:, None] * cumulants.reshape(-1, width)).sum(0) * ~mdp.terminal[state]

    def of_state(rows: tuple[jax.Array, ...]) -> jax.Array:
        return jax.vmap(of_pair, (None, 0, 0, 0, 0))(rows[0], jnp.arange(mdp.num_actions), *rows[1:])

    at_once = AT_ONCE // (mdp.probabilities[0].size * width)
    rows = jnp.arange(mdp.num_states), mdp.rewards, mdp.successors(), mdp.probabilities
    return jax.lax.map(of_state, rows, batch_size=max(1, min(at_once, mdp.num_states)))
