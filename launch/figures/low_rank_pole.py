"""The cart-pole panel of `value-equivalence`. States are scaled to about ±1, and the reward is known."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.classical.transitions import Transition
from ...agents.limited.networks import FunctionEquivalence, Loss, NextObservation, RandomNetworks, squared_error
from ...envs.protocols import Specs
from ...envs.tasks.cartpole import MAX_ANGLE, MAX_POSITION, CartPole, CartPoleState
from ...planning.linear import projected_value_iteration

SAMPLES, EPISODES, STEPS, DISCOUNT, SWEEPS = 2000, 16, 500, 0.97, 120
SCALE = np.array([MAX_POSITION, 2.0, MAX_ANGLE, 2.0], np.float32)
LIMITS = -1000, 1 / (1 - DISCOUNT)  # of the values
ENV = CartPole()


def balance(keys: jax.Array, ranks: tuple[int, ...]) -> np.ndarray:
    """The `[seeds, ranks, 2]` mean steps balanced, with likelihood and with value equivalence."""
    losses = squared_error, FunctionEquivalence(RandomNetworks())
    return np.array([[[_play(key, _fit(key, rank, loss), rank) for loss in losses] for rank in ranks] for key in keys])


def _model(rank: int) -> NextObservation:
    return NextObservation(Specs.of(ENV), (32,), rank)


def _advance(scaled: jax.Array, actions: jax.Array) -> jax.Array:
    state = CartPoleState(scaled * SCALE, jnp.zeros(len(actions), jnp.int32))
    return jax.vmap(ENV.step, (0, None, 0))(state, jax.random.key(0), actions)[0].physics / SCALE


def _states(key: jax.Array) -> jax.Array:
    return jax.random.uniform(jax.random.fold_in(key, 2), (SAMPLES, 4), minval=-1, maxval=1)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _fit(key: jax.Array, rank: int, loss: Loss) -> Any:
    states, actions, ones = _states(key), jnp.arange(SAMPLES) % 2, jnp.ones(SAMPLES)
    return _model(rank).fit(key, Transition(states, actions, ones, ones, _advance(states, actions), ones), loss)


@functools.partial(jax.jit, static_argnums=2)
def _play(key: jax.Array, params: Any, rank: int) -> jax.Array:
    """Plans values on quadratic features in the model, and acts on one step of it in the real task."""

    def phi(states: jax.Array) -> jax.Array:
        terms, (first, second) = jnp.concatenate([states, jnp.ones_like(states[..., :1])], -1), np.triu_indices(5)
        return terms[..., first] * terms[..., second]

    def look_ahead(states: jax.Array) -> tuple[jax.Array, jax.Array]:
        following: Any = _model(rank).apply(params, states.repeat(2, 0), jnp.arange(2 * len(states)) % 2)
        following = following.reshape(-1, 2, 4)
        return phi(following), 1 - jnp.square(following[..., ::2]).mean(-1)

    states = _states(key)
    weights = projected_value_iteration(phi(states), *look_ahead(states), DISCOUNT, SWEEPS, LIMITS)

    def step(states: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        following, rewards = look_ahead(states)
        upright = (jnp.abs(states[:, ::2]) < 1).all(-1)
        return _advance(states, (rewards + DISCOUNT * following @ weights).argmax(-1)), upright

    starts = jax.vmap(ENV.reset)(jax.random.split(jax.random.fold_in(key, 3), EPISODES))[0].physics / SCALE
    steps = jax.lax.scan(step, starts, length=STEPS)[1].cumprod(0).sum(0).mean()
    return jnp.where(jnp.isfinite(weights).all(), steps, jnp.nan)
