"""Options and their models (Sutton, Precup and Singh 1999).

A set of models is a `TabularMDP` whose actions are options. Its rewards are the expected discounted rewards until the
option ends, and its probabilities are E[γ^duration; the option ends in s']. The discount is folded in, so any solver
plans with them at `discount=1`. Everything here works under jit and vmap.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.tabular.checks import check_size
from ...envs.tabular.mdp import TabularMDP
from ..exact.backup import expected, follow
from ..exact.evaluation import accumulate


class Option(NamedTuple):
    """One option, or with a leading axis several."""

    initiation: Any  # [S], whether it may start here
    policy: Any  # [S] actions, or [S, A] probabilities
    termination: Any  # [S], the chance that it ends on arriving here


def primitive_models(mdp: TabularMDP, discount: Any) -> TabularMDP:
    """Each action as an option of one step."""
    return _models(mdp.next_states, discount * mdp.probabilities, mdp.rewards, mdp.available, mdp.terminal)


@jax.jit
def option_models(mdp: TabularMDP, options: Option, discount: Any) -> TabularMDP:
    """The dense models of one option or several. At a discount of 1, each must be sure to end from every state."""
    if jnp.ndim(options.initiation) == 1:
        options = jax.tree.map(lambda array: array[None], options)
    for name in ("initiation", "termination"):
        if (shape := getattr(options, name).shape[1:]) != (mdp.num_states,):
            raise UsageError(f"an option's {name} must have shape [{mdp.num_states}], not {list(shape)}.")
    check_size(mdp.num_states, len(options.initiation), mdp.num_states)

    def model(option: Option) -> tuple[jax.Array, jax.Array, jax.Array]:
        step, stops = follow(mdp, option.policy), option.termination.astype(mdp.probabilities.dtype)
        cumulants = jnp.hstack([step.rewards, discount * step.dense()[:, 0] * stops])
        totals = accumulate(mdp, option.policy, cumulants, discount * (1 - stops))
        starts = option.initiation.astype(bool) & step.available[:, 0]
        totals = jnp.where(starts[:, None], totals, 0)
        return jnp.maximum(totals[:, 1:], 0), totals[:, 0], starts

    probabilities, rewards, available = jax.vmap(model, out_axes=1)(options)
    return _models(None, probabilities, rewards, available, mdp.terminal)


def join(*sets: TabularMDP) -> TabularMDP:
    """All these models as one set, in order. It is sparse if they all are."""
    if any(models.next_states is None for models in sets):
        next_states, probabilities = None, jnp.hstack([models.dense() for models in sets])
    else:
        width = max(models.probabilities.shape[-1] for models in sets)

        def widen(table: Any) -> jax.Array:
            return jnp.pad(table, [(0, 0), (0, 0), (0, width - table.shape[-1])])

        next_states = jnp.hstack([widen(models.next_states) for models in sets])
        probabilities = jnp.hstack([widen(models.probabilities) for models in sets])
    rewards, available = (jnp.hstack([getattr(models, name) for models in sets]) for name in ("rewards", "available"))
    return _models(next_states, probabilities, rewards, available, sets[0].terminal)


def select(models: TabularMDP, index: int) -> TabularMDP:
    """One model of a set."""
    return follow(models, jnp.full(models.num_states, index))


@jax.jit
def compose(first: TabularMDP, then: TabularMDP) -> TabularMDP:
    """Each model of `first`, followed by the one model `then`: (R₁ + P₁R₂, P₁P₂).

    It is available where `first` is, and is sure to end where `then` may start.
    """
    if then.num_actions != 1 or then.num_states != first.num_states:
        raise UsageError(f"the second model must be one option on {first.num_states} states. `select` picks one.")
    rewards = first.rewards + expected(first, then.rewards[:, 0])
    available = first.available & (expected(first, (~then.available[:, 0]).astype(rewards.dtype)) == 0)
    width = first.probabilities.shape[-1] * then.probabilities.shape[-1]
    if first.next_states is None or then.next_states is None or width >= first.num_states:
        next_states, probabilities = None, jnp.matmul(first.dense(), then.dense()[:, 0], precision="highest")
    else:
        check_size(first.num_states, first.num_actions, width)
        shape = (*rewards.shape, width)
        next_states = then.next_states[first.next_states, 0].reshape(shape)
        probabilities = (first.probabilities[..., None] * then.probabilities[first.next_states, 0]).reshape(shape)
    return _models(next_states, probabilities, rewards, available, first.terminal)


def _models(next_states: Any, probabilities: Any, rewards: Any, available: Any, terminal: Any) -> TabularMDP:
    """Discounting is a chance of ending. Declaring it lets `solve` accept the short rows."""
    ending = (1 - probabilities.sum(-1)).clip(0)
    return TabularMDP(next_states, probabilities, rewards, available | terminal[:, None], terminal, ending)
