"""Fitted value iteration on any simulator, over primitive actions and options (Mann, Mannor and Precup 2015)."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from ..model import Model
from .simulated import OptionSet, run_option, step_once, take


class Approximator(Protocol):
    def encode(self, state: Any) -> jax.Array:
        """All that `value` needs to know of one state."""
        ...

    def value(self, weights: jax.Array, codes: jax.Array) -> jax.Array:
        """The values of encoded states, with any leading axes."""
        ...

    def fitter(self, states: Any) -> Callable[[jax.Array], jax.Array]:
        """The function from `[N]` targets at these states to weights."""
        ...


@dataclasses.dataclass(frozen=True)
class LinearValues:
    """Least squares on `[F]` features of a state."""

    features: Callable[[Any], jax.Array]

    def encode(self, state: Any) -> jax.Array:
        return self.features(state)

    def value(self, weights: jax.Array, codes: jax.Array) -> jax.Array:
        return jnp.matmul(codes, weights, precision="highest")

    def fitter(self, states: Any) -> Callable[[jax.Array], jax.Array]:
        inverse = jnp.linalg.pinv(jax.vmap(self.features)(states), rtol=1e-5)
        return lambda targets: self.value(targets, inverse)


class _Samples(NamedTuple):
    """What each of O options led to, M times, from one state."""

    rewards: jax.Array  # [O], the mean, or −∞ if it may not start
    discounts: jax.Array  # [O, M]
    codes: jax.Array  # [O, M, ...]


@dataclasses.dataclass(frozen=True)
class FittedPlanner:
    """Backs up max over options of the mean of R + γ^duration V(end). It works under jit and vmap."""

    model: Model
    options: Sequence[OptionSet]
    values: Approximator
    params: Any = None  # the model's

    def iterate(self, key: jax.Array, states: Any, iterations: int, samples: int, initial_value: float) -> jax.Array:
        """The weights after each iteration, fitted at the `[N]` states. Outcomes are sampled once and reused.

        A pessimistic `initial_value` favours long options at first, which carry values furthest.
        """
        keys = jax.random.split(key, len(jax.tree.leaves(states)[0]))
        drawn = jax.lax.map(lambda pair: self._sample(pair[0], pair[1], samples)[1], (keys, states), batch_size=16)
        fit = self.values.fitter(states)

        def back_up(weights: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            weights = fit(self._scores(weights, drawn).max(-1))
            return weights, weights

        first = fit(jnp.hstack([part.rewards + part.discounts.mean(-1) * initial_value for part in drawn]).max(-1))
        return jnp.vstack([first, jax.lax.scan(back_up, first, length=iterations - 1)[1]])

    def play(self, weights: jax.Array, key: jax.Array, state: Any, steps: int, samples: int) -> jax.Array:
        """The discounted return of always starting the option that looks best, and following it to its end."""

        def decide(key: jax.Array, state: Any) -> tuple[Any, ...]:
            proposals, drawn = self._sample(key, state, samples)
            scores = [self._scores(weights, [part]) for part in drawn]
            choices = [take(proposal, score.argmax()) for proposal, score in zip(proposals, scores, strict=True)]
            return jnp.stack([score.max() for score in scores]).argmax(), choices, jnp.int32(0)

        def advance(carry: tuple[Any, ...], keys: jax.Array) -> tuple[tuple[Any, ...], jax.Array]:
            state, discount, running, stopped = carry
            kind, choices, step = jax.lax.cond(stopped, lambda: decide(keys[0], state), lambda: running)
            sets = list(zip(self.options, choices, strict=True))
            action = jnp.stack([options.act(choice, state, step) for options, choice in sets])[kind]
            last = step_once(self.model, self.params, keys[1], state, action)
            ends = [
                options.stops(choice, last.state, step + 1) | (step + 1 >= options.max_steps)
                for options, choice in sets
            ]
            following = last.state, discount * last.discount, (kind, choices, step + 1), jnp.stack(ends)[kind]
            return following, discount * last.reward

        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(decide, key, state))
        start = state, jnp.ones(()), nothing, jnp.bool_(True)
        return jax.lax.scan(advance, start, jax.random.split(key, (steps, 2)))[1].sum()

    def _sample(self, key: jax.Array, state: Any, samples: int) -> tuple[list[Any], list[_Samples]]:
        """All options meet the same random numbers, so luck hardly decides between them."""
        keys, proposals, drawn = jax.random.split(key, samples), [], []
        for options in self.options:

            def run(key: jax.Array, choice: Any, options: OptionSet = options) -> tuple[jax.Array, ...]:
                outcome = run_option(self.model, self.params, options, key, state, choice)
                return outcome.reward, outcome.discount, self.values.encode(outcome.state)

            choices, allowed = options.propose(state)
            rewards, discounts, codes = jax.vmap(jax.vmap(run, (0, None)), (None, 0))(keys, choices)
            proposals.append(choices)
            drawn.append(_Samples(jnp.where(allowed, rewards.mean(-1), -jnp.inf), discounts, codes))
        return proposals, drawn

    def _scores(self, weights: jax.Array, drawn: Sequence[_Samples]) -> jax.Array:
        later = [(part.discounts * self.values.value(weights, part.codes)).mean(-1) for part in drawn]
        return jnp.concatenate([part.rewards + rest for part, rest in zip(drawn, later, strict=True)], -1)
