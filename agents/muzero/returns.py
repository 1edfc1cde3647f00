"""The return parts: how far a value target looks before it trusts the bootstrap."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from ..protocols import Steps
from .targets import bootstrap_times, n_step_returns


@dataclasses.dataclass(frozen=True)
class Lookahead:
    """What value targets are made from, for the first `count` steps of each window."""

    windows: Steps
    count: int
    td_steps: int
    discount: float
    values_at: Callable[[jax.Array], jax.Array]  # the bootstrap's values at `[B, M]` times
    updates: Any = 0

    def n_step(self, horizon: Any = None, values_at: Callable[[jax.Array], jax.Array] | None = None) -> jax.Array:
        """`[B, count]` returns over `horizon` steps: a number or one for each window, at most `td_steps`."""
        horizons = jnp.broadcast_to(self.td_steps if horizon is None else horizon, len(self.windows.action))
        times = jax.vmap(bootstrap_times, (0, None, 0))(self.windows, self.count, horizons)
        returns = functools.partial(n_step_returns, td_steps=self.td_steps, discount=self.discount)
        return jax.vmap(returns)(self.windows, (values_at or self.values_at)(times), horizon=horizons)

    @property
    def age(self) -> jax.Array:
        """`[B]`, the updates since each root was acted on."""
        return self.updates - self.windows.extras.acted_at[:, 0]


class Returns(Protocol):
    @property
    def reads_age(self) -> bool: ...

    def __call__(self, ahead: Lookahead) -> jax.Array: ...


@dataclasses.dataclass(frozen=True)
class NStep:
    """With `td_steps` as long as a game, this is its outcome."""

    reads_age = False

    def __call__(self, ahead: Lookahead) -> jax.Array:
        return ahead.n_step()


@dataclasses.dataclass(frozen=True)
class TdLambda:
    """(1 − λ) Σₕ λʰ⁻¹ z⁽ʰ⁾ over the horizons h < n, with the rest of the weight on z⁽ⁿ⁾."""

    trace_decay: float
    reads_age = False

    def __call__(self, ahead: Lookahead) -> jax.Array:
        size, length = ahead.windows.timestep.reward.shape
        values = ahead.values_at(jnp.broadcast_to(jnp.arange(length), (size, length)))
        horizons = jnp.arange(1, ahead.td_steps + 1)
        returns = jax.vmap(lambda h: ahead.n_step(h, lambda times: jnp.take_along_axis(values, times, 1)))(horizons)
        weights = self.trace_decay ** (horizons - 1) * jnp.where(horizons < ahead.td_steps, 1 - self.trace_decay, 1)
        return (weights[:, None, None] * returns).sum(0)


@dataclasses.dataclass(frozen=True)
class ShorterWithAge:
    """EfficientZero's off-policy correction: one reward fewer for each `period` updates of age, down to one."""

    period: int
    reads_age = True

    def __call__(self, ahead: Lookahead) -> jax.Array:
        return ahead.n_step(jnp.maximum(ahead.td_steps - ahead.age // self.period, 1))


@dataclasses.dataclass(frozen=True)
class SearchWhenOld:
    """EfficientZero V2's mixed target: the n-step return early on and for recent steps, and else search's own value."""

    after_updates: int
    older_than: int
    reads_age = True

    def __call__(self, ahead: Lookahead) -> jax.Array:
        old = (ahead.updates >= self.after_updates) & (ahead.age > self.older_than)
        playing = jax.vmap(bootstrap_times, (0, None, None))(ahead.windows, ahead.count, 1) > jnp.arange(ahead.count)
        return jnp.where(old[:, None] & playing, ahead.windows.extras.value[:, : ahead.count], ahead.n_step())
