"""The observations and actions that the classical learners accept, and the shapes that users' functions give."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ...envs.errors import UsageError
from ...envs.protocols import LEGAL_ACTIONS, TO_PLAY, Specs, lookup
from ..networks.actions import discrete_actions_of


def count_actions(described: Specs) -> int:
    actions = discrete_actions_of(described, instead="dreamer_v3")
    if any(lookup(described.observation, key) is not None for key in (LEGAL_ACTIONS, TO_PLAY)):
        raise UsageError("this agent plays alone with every action allowed, as in maze. Try gumbel_muzero.")
    return int(actions.size)


def is_numbered(spec: Any) -> bool:
    """Whether an observation is one whole number from 0 up: the state's."""
    is_whole = isinstance(spec, specs.BoundedArray) and np.issubdtype(spec.dtype, np.integer)
    return is_whole and spec.shape == () and bool(spec.minimum == 0)


def count_states(spec: Any) -> int:
    if not is_numbered(spec):
        raise UsageError(
            "a table needs numbered states, as in maze or gym/Taxi-v4; these observations are not.\n"
            "Try linear_dyna for a few numbers, as in cartpole, or dqn for more."
        )
    return int(spec.maximum) + 1


def shape_given(name: str, function: Callable[[Any], Any], example: Any) -> tuple[int, ...]:
    """The shape that a user's function returns, found without running it."""
    try:
        return jax.eval_shape(lambda argument: jnp.asarray(function(argument)), example).shape
    except (TypeError, ValueError, IndexError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"{name} must be a JAX function that gives one array. It failed with: {cause}") from error
