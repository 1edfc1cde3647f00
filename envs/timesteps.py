"""Time steps for environments written in JAX."""

from typing import Any

import jax
import jax.numpy as jnp
from dm_env import TimeStep

from .protocols import FIRST, LAST, MID, Env


def restart(observation: Any) -> TimeStep:
    """The first time step of an episode."""
    return TimeStep(jnp.asarray(FIRST), jnp.float32(0), jnp.float32(1), observation)


def transition(observation: Any, reward: Any, terminated: Any = False, truncated: Any = False) -> TimeStep:
    """A later time step. `truncated` ends the episode but, unlike `terminated`, keeps the discount at 1."""
    step_type = jnp.where(jnp.logical_or(terminated, truncated), LAST, MID)
    discount = jnp.logical_not(terminated).astype(jnp.float32)
    return TimeStep(step_type, jnp.asarray(reward, jnp.float32), discount, observation)


def standardise(timestep: TimeStep) -> TimeStep:
    """Gives a time step the types that replay stores, and fills what `dm_env.restart` leaves as None."""
    reward = 0 if timestep.reward is None else timestep.reward
    discount = 1 if timestep.discount is None else timestep.discount
    step_type = jnp.asarray(timestep.step_type, FIRST.dtype)
    return TimeStep(
        step_type,
        jnp.full(step_type.shape, reward, jnp.float32),
        jnp.full(step_type.shape, discount, jnp.float32),
        jax.tree.map(jnp.asarray, timestep.observation),
    )


def start(env: Env, key: jax.Array) -> tuple[Any, TimeStep]:
    """Resets `env`, standardising its time step."""
    state, timestep = env.reset(key)
    return state, standardise(timestep)


def step_or_reset(env: Env, state: Any, timestep: TimeStep, key: jax.Array, action: jax.Array) -> tuple[Any, TimeStep]:
    """Follows `timestep` as a pool would: with a step, or after LAST with a reset."""
    state, following = env.step(state, key, action)
    stepped = state, standardise(following)
    ended = timestep.step_type == LAST
    return jax.tree.map(lambda new, old: jnp.where(ended, new, old), start(env, key), stepped)
