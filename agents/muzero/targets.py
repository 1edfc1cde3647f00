"""Training targets from a window of steps that starts at the root. One window at a time: callers vmap."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.protocols import LAST
from ..protocols import Steps


class Extras(NamedTuple):
    """What acting stores with each step."""

    policy: Any
    value: jax.Array
    to_play: jax.Array
    acted_at: Any = None  # the update count, if the returns depend on age


class Targets(NamedTuple):
    """For the root and K unrolled steps. Step k ≥ 1 predicts the reward of the transition into it."""

    action: jax.Array  # [K]
    reward: jax.Array  # [K]
    value: jax.Array  # [K + 1]
    policy: Any  # [K + 1, ...]
    known: jax.Array  # [K + 1], where reward and value have a target
    playing: jax.Array  # [K + 1], where the policy has one


def episode_end(window: Steps) -> jax.Array:
    """The time of the first LAST, or the window's length if the episode goes on."""
    is_last = window.timestep.step_type == LAST
    return jnp.where(is_last.any(), is_last.argmax(), len(is_last))


def bootstrap_times(window: Steps, count: int, td_steps: Any) -> jax.Array:
    """The steps whose values complete the first `count` returns: n steps on, or the episode's last."""
    return jnp.minimum(jnp.arange(count) + td_steps, episode_end(window))


def n_step_returns(
    window: Steps, bootstrap: jax.Array, td_steps: int, discount: float, horizon: Any = None
) -> jax.Array:
    """zₖ = rₖ₊₁ + γ rₖ₊₂ + … + γⁿ vₖ₊ₙ, for the player to move at k, given v at `bootstrap_times`.

    n is `td_steps`, or a smaller `horizon` that may be traced. A termination drops v. A time limit shortens
    the sum and keeps v.
    """
    times = jnp.arange(len(bootstrap))[:, None] + jnp.arange(1, td_steps + 1)
    last = bootstrap_times(window, len(bootstrap), td_steps if horizon is None else horizon)
    summed = times <= last[:, None]
    same_player = window.extras.to_play[times] == window.extras.to_play[times - 1]
    factors = jnp.cumprod(jnp.where(summed, jnp.where(same_player, discount, -discount), 1), axis=1)
    reward_factors = jnp.concatenate([jnp.ones_like(factors[:, :1]), factors[:, :-1]], axis=1)
    rewards = jnp.where(summed, reward_factors * window.timestep.reward[times], 0).sum(axis=1)
    return rewards + factors[:, -1] * window.timestep.discount[last] * bootstrap


def make_targets(window: Steps, values: jax.Array, random_actions: jax.Array) -> Targets:
    """Past a termination the state absorbs: any action gives no reward, value or policy target.

    Past a time limit nothing is known.
    """
    times, end = jnp.arange(len(values)), episode_end(window)
    terminated = window.timestep.discount[jnp.minimum(end, len(window.action) - 1)] == 0
    return Targets(
        action=jax.vmap(jnp.where)(times[:-1] < end, window.action[times[:-1]], random_actions),
        reward=jnp.where(times[1:] <= end, window.timestep.reward[times[1:]], 0),
        value=values,
        policy=jax.tree.map(lambda x: x[: len(values)], window.extras.policy),
        known=(times <= end) | terminated,
        playing=times < end,
    )
