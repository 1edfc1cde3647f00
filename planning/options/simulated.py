"""Options that are run in a simulator, where states are too many for a table. Functions here take one state."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..model import Model


@dataclasses.dataclass(frozen=True)
class OptionSet:
    """Options of one kind. A choice is any pytree that tells them apart, and `step` counts the actions taken."""

    propose: Callable[[Any], tuple[Any, jax.Array]]  # state -> [O] choices, and whether each may start
    act: Callable[[Any, Any, jax.Array], jax.Array]  # choice, state, step -> action
    stops: Callable[[Any, Any, jax.Array], Any]  # choice, state, step -> whether it ends here
    max_steps: int


def primitive_options(actions: Any) -> OptionSet:
    """Each of these `[O, ...]` actions, for one step."""
    actions = jnp.asarray(actions)
    return OptionSet(lambda _: (actions, jnp.ones(len(actions), bool)), lambda action, *_: action, lambda *_: True, 1)


class Outcome(NamedTuple):
    state: Any
    reward: jax.Array  # discounted
    discount: jax.Array  # γ^duration, or 0 after the episode's end


def step_once(model: Model, params: Any, key: jax.Array, state: Any, action: jax.Array) -> Outcome:
    state, action = jax.tree.map(lambda array: array[None], (state, action))
    return Outcome(*jax.tree.map(lambda array: array[0], model.step(params, key, state, action)))


def run_option(model: Model, params: Any, options: OptionSet, key: jax.Array, state: Any, choice: Any) -> Outcome:
    """Follows one option until it stops."""
    if options.max_steps == 1:
        return step_once(model, params, key, state, options.act(choice, state, jnp.int32(0)))

    def advance(carry: tuple[Outcome, jax.Array], step: jax.Array) -> tuple[Any, None]:
        so_far, stopped = carry
        action = options.act(choice, so_far.state, step)
        last = step_once(model, params, jax.random.fold_in(key, step), so_far.state, action)
        longer = Outcome(last.state, so_far.reward + so_far.discount * last.reward, so_far.discount * last.discount)
        outcome = jax.tree.map(lambda old, new: jnp.where(stopped, old, new), so_far, longer)
        return (outcome, stopped | options.stops(choice, last.state, step + 1)), None

    start = Outcome(state, jnp.zeros(()), jnp.ones(())), jnp.bool_(False)
    return jax.lax.scan(advance, start, jnp.arange(options.max_steps))[0][0]


def take(choices: Any, index: Any) -> Any:
    return jax.tree.map(lambda array: jnp.asarray(array)[index], choices)
