"""What a general value function asks (Sutton et al. 2011): v(s) = E[c + γ(s') v(s')], with actions from a policy."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ...envs.tabular.mdp import is_traced
from ..classical.policies import as_policy
from ..classical.spaces import count_states, shape_given
from ..classical.transitions import Transition, example_transition


@dataclasses.dataclass(frozen=True, eq=False)
class GVF:
    """Nothing counts after an episode's termination, whatever the continuation."""

    policy: Any  # observation -> [A] probabilities, `[S]` actions, `[S, A]` probabilities, or None for uniform
    cumulant: Callable[[Transition], Any]  # a number, or a vector
    continuation: Any  # on arriving: a number, `[S]` numbers, or a function of the observation

    def checked(self, specs: Specs) -> "GVF":
        """The same with a function for each part. A part of the wrong shape is refused by name."""
        if not callable(self.cumulant):
            raise UsageError("a cumulant must be a function of a Transition, such as lambda step: step.reward.")
        if len(shape := shape_given("a cumulant", self.cumulant, example_transition(specs))) > 1 or 0 in shape:
            raise UsageError(f"a cumulant must be a number or a vector, not of shape {list(shape)}.")
        continuation = self.continuation if callable(self.continuation) else _looked_up(self.continuation, specs)
        if shape := shape_given("a continuation", continuation, example_transition(specs).observation):
            raise UsageError(f"a continuation must be one number for each observation, not of shape {list(shape)}.")
        return GVF(as_policy(self.policy, specs), lambda step: jnp.asarray(self.cumulant(step), float), continuation)

    def signals(self, step: Transition) -> tuple[jax.Array, jax.Array]:
        """The cumulant and the continuation of one transition, for a `checked` GVF."""
        return self.cumulant(step), step.discount * self.continuation(step.next_observation)


def _looked_up(given: Any, specs: Specs) -> Callable[[Any], Any]:
    table = given if is_traced(given) else np.asarray(given, float)
    if not is_traced(table) and not ((table >= 0) & (table <= 1)).all():
        raise UsageError(f"a continuation must be from 0 to 1, not {table.min() if table.min() < 0 else table.max()}.")
    if not jnp.ndim(table):
        return lambda _: table
    if table.shape != (states := count_states(specs.observation),):
        raise UsageError(f"a continuation must be one number or [{states}], not of shape {list(table.shape)}.")
    return lambda state: jnp.asarray(table)[state]


@dataclasses.dataclass(frozen=True, eq=False)
class Questions:
    """N GVFs of one form: `ask` makes each from one row of `parameters`, an array or a pytree of arrays."""

    ask: Callable[[Any], GVF]
    parameters: Any

    def __post_init__(self) -> None:
        lengths = {jnp.shape(leaf)[:1] for leaf in jax.tree.leaves(self.parameters)}
        if len(lengths) != 1 or lengths & {(), (0,)}:
            raise UsageError("the parameters of questions must be arrays of one length, with a row for each question.")

    def each(self, specs: Specs, function: Callable[[GVF], Any]) -> Any:
        """`function` of every checked GVF, with a leading axis of N."""
        return jax.vmap(lambda row: function(self.ask(row).checked(specs)))(self.parameters)


def as_questions(asked: GVF | Questions, specs: Specs) -> tuple[Questions, tuple[int, ...], tuple[int, ...]]:
    """The questions, and the shapes `[N]` and `[D]` of their answers, each empty for one GVF or a scalar cumulant."""
    questions = asked if isinstance(asked, Questions) else Questions(lambda _: asked, np.zeros(1))
    first = questions.ask(jax.tree.map(lambda leaf: leaf[0], questions.parameters)).checked(specs)
    count = (len(jax.tree.leaves(questions.parameters)[0]),) if asked is questions else ()
    return questions, count, shape_given("a cumulant", first.cumulant, example_transition(specs))
