"""Experience as single transitions."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.protocols import LAST, Env, Specs
from ...envs.timesteps import start, step_or_reset
from ..networks.actions import action_space
from ..protocols import Steps


class Transition(NamedTuple):
    """One step, or with a leading axis many."""

    observation: Any
    action: Any
    reward: Any
    discount: Any  # 0 at a termination, and otherwise 1
    next_observation: Any
    weight: Any  # 1, or 0 for a reset, from which nothing is learned. A data set may hold counts.
    extras: Any = None  # what the agent noted when it acted


def transitions_of(steps: Steps) -> Transition:
    """The `[T·B]` transitions of `[B, T + 1]` steps, in the order in which they happened."""

    def flatten(tree: Any, times: slice) -> Any:
        return jax.tree.map(lambda x: jnp.swapaxes(x[:, times], 0, 1).reshape(-1, *x.shape[2:]), tree)

    (before, action, extras), after = flatten(steps, slice(-1)), flatten(steps.timestep, slice(1, None))
    weight = (before.step_type != LAST).astype(jnp.float32)
    return Transition(before.observation, action, after.reward, after.discount, after.observation, weight, extras)


def random_transitions(env: Env, key: jax.Array, streams: int, ticks: int) -> Transition:
    """`[ticks·streams]` transitions under uniformly random actions. Each stream begins with a reset."""
    actions = action_space(env.action_spec())

    def tick(carry: tuple[Any, Any], key: jax.Array) -> tuple[Any, Steps]:
        action_key, step_key = jax.random.split(key)
        action = actions.decode(actions.random(action_key, 1, None))[0]
        return step_or_reset(env, *carry, step_key, action), Steps(carry[1], action, None)

    def stream(key: jax.Array) -> Steps:
        keys = jax.random.split(key, ticks + 2)
        return jax.lax.scan(tick, start(env, keys[0]), keys[1:])[1]

    return transitions_of(jax.vmap(stream)(jax.random.split(key, streams)))


def example_of(spec: Any) -> Any:
    """Zeros that fit a spec, or a dictionary of them."""
    return jax.tree.map(lambda one: jnp.zeros(one.shape, jax.dtypes.canonicalize_dtype(one.dtype)), spec)


def example_transition(specs: Specs) -> Transition:
    observation, number = example_of(specs.observation), jnp.float32(0)
    return Transition(observation, example_of(specs.action), number, number, observation, number)
