"""An option's model as a general value function: of the reward, and of the features of the state where it ends."""

from typing import Any

import jax
import jax.numpy as jnp

from ...envs.protocols import Specs
from ...envs.tabular.mdp import TabularMDP
from ...planning.linear import LinearModel
from ...planning.options.models import Option
from ..classical.features import as_features
from ..classical.transitions import Transition
from .definition import GVF, Questions


def option_questions(specs: Specs, options: Option | Questions, discount: float, features: Any = None) -> Questions:
    """The cumulant is [r, γβ(s')φ(s')], and the continuation γ(1 − β(s')).

    Where states are not numbered, `options` is `Questions` whose `ask` gives an `Option` of functions.
    """
    features = as_features(features, specs.observation)
    if isinstance(options, Option):
        rows = Option(*(jnp.asarray(part)[None] if jnp.ndim(options.initiation) == 1 else part for part in options))
        options = Questions(lambda option: option, rows)
    make: Any = options.ask

    def ask(row: Any) -> GVF:
        option = make(row)
        stops = GVF(None, lambda _: 0, option.termination).checked(specs).continuation

        def cumulant(step: Transition) -> jax.Array:
            arrival = step.next_observation
            return jnp.append(step.reward, discount * step.discount * stops(arrival) * features(arrival))

        return GVF(option.policy, cumulant, lambda arrival: discount * (1 - stops(arrival)))

    return Questions(ask, options.parameters)


def linear_option_models(weights: jax.Array) -> LinearModel:
    """From the `[d, N, 1 + d]` parameters of a `Horde` that has learned `option_questions` with the same features."""
    return LinearModel(weights[..., 1:], weights[..., 0])


def tabular_option_models(values: jax.Array, options: Option, terminal: Any) -> TabularMDP:
    """From `[S, N, 1 + S]` answers, learned or exact, a set of models for `join`, `compose` and the solvers.

    Learned chances are mended where noise has made one negative, or a row's sum more than 1.
    """
    chances = values[..., 1:].clip(0)
    chances /= chances.sum(-1, keepdims=True).clip(1)
    starts, ending = jnp.atleast_2d(options.initiation).T.astype(bool), (1 - chances.sum(-1)).clip(0)
    live = starts & ~terminal[:, None]
    return TabularMDP(
        None,
        chances * live[..., None],
        values[..., 0] * live,
        starts | terminal[:, None],
        terminal,
        jnp.where(live, ending, 1),
    )
