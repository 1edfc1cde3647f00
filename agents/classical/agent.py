"""An `Agent` from two functions of one step: how to behave, and how to update."""

import abc
import functools
from typing import Any

import jax
import jax.numpy as jnp
from dm_env import TimeStep

from ...planning.linear import RUNAWAY
from ..protocols import Batch, LearnInfo, Mode
from ..replay import ONLINE, Sampling
from .policies import draw
from .transitions import Transition, transitions_of

Metrics = dict[str, jax.Array]


class OnlineAgent(abc.ABC):
    """Learns from each transition once, in order. With one environment and a chunk of one, before it acts again."""

    @property
    def sampling(self) -> Sampling:
        return ONLINE

    @abc.abstractmethod
    def init(self, key: jax.Array) -> Any: ...

    @abc.abstractmethod
    def probabilities(self, params: Any, observation: Any, mode: Mode) -> jax.Array:
        """Of each choice, on one observation."""

    @abc.abstractmethod
    def update(self, state: Any, key: jax.Array, step: Transition) -> tuple[Any, Metrics]:
        """Learns from one transition. One of weight 0 must change nothing."""

    def choose(self, params: Any, key: jax.Array, memory: Any, timestep: TimeStep, mode: Mode) -> tuple[Any, Any, Any]:
        """`act` for one environment. The extras are the chance that the action had."""
        chances = self.probabilities(params, timestep.observation, mode)
        action = draw(key, chances)
        return action, memory, chances[action]

    def acting_params(self, state: Any) -> Any:
        return state.params

    def init_memory(self, env_index: jax.Array) -> Any:
        return env_index

    def act(self, params: Any, key: jax.Array, memory: Any, timestep: TimeStep, mode: Mode) -> tuple[Any, Any, Any]:
        choose = functools.partial(self.choose, params, mode=mode)
        return jax.vmap(choose)(_keys(key, len(timestep.reward)), memory, timestep)

    def relabel(self, state: Any, key: jax.Array, batch: Batch) -> Batch:
        return batch

    def learn(self, state: Any, key: jax.Array, batch: Batch) -> tuple[Any, LearnInfo]:
        steps = transitions_of(batch.steps)
        keys = _keys(key, len(steps.weight))
        state, metrics = jax.lax.scan(lambda state, one: self.update(state, *one), state, (keys, steps))
        return state, LearnInfo(jax.tree.map(jnp.mean, metrics))


def _keys(key: jax.Array, count: int) -> jax.Array:
    return key[None] if count == 1 else jax.random.split(key, count)  # a split costs as much as a tabular update


def calibration(step: Transition, value: jax.Array, target: jax.Array) -> Metrics:
    return {"value/predicted": step.weight * value, "value/target": step.weight * target}


def before_learning(step: Transition, errors: jax.Array) -> tuple[Transition, Metrics]:
    """The transition for a model to learn, and the model's `[2]` errors on it, of observation and reward, by name.

    XLA copies the whole model unless it is forced to read before it writes. The conditional keeps it from working
    the errors out again later, and the weight is made to depend on them, although they are never negative.
    """
    errors = jax.lax.cond(step.weight > 0, lambda: errors, lambda: 0 * errors)
    metrics = {"observation_error/depth_1": errors[0], "reward_error/depth_1": errors[1]}
    return step._replace(weight=step.weight * ~(errors.sum() < 0)), metrics


def watched_loss(errors: jax.Array, largest_signal: jax.Array) -> jax.Array:
    """The mean squared error, or ∞, which stops the run, once an error has run away."""
    return jnp.where(jnp.abs(errors).max() <= RUNAWAY * largest_signal, jnp.square(errors).mean(), jnp.inf)
