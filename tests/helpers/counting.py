"""One counting task as an Env and as a Pool, and a tiny agent that exercises every part of the loop."""

import dataclasses
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from planax.agents.protocols import LearnInfo
from planax.agents.replay import Prioritised, Sampling
from planax.envs import FIRST, LAST, MID, Settings, restart, setting, transition

LIMIT = 5


class CountingSpecs:
    def observation_spec(self):
        return specs.Array((1,), np.float32)

    def action_spec(self):
        return specs.DiscreteArray(3)


class CountingEnv(CountingSpecs):
    """Observes its step count, which it also pays. Action 2 terminates; the time limit is LIMIT."""

    def reset(self, key):
        return jnp.int32(0), restart(jnp.zeros(1))

    def step(self, count, key, action):
        count = count + 1
        return count, transition(count[None].astype(jnp.float32), count, action == 2, count >= LIMIT)


class CountingPool(CountingSpecs):
    delay = 0.0

    def __init__(self, seeds):
        self.seeds = seeds
        self.count = np.zeros((len(seeds), 1), np.float32)  # used again at every step, as some pools do

    def reset(self):
        self.count[:] = 0
        self.ended = np.zeros(len(self.count), bool)
        return TimeStep(np.full(len(self.count), FIRST), self.count[:, 0], self.count[:, 0] + 1, self.count)

    def step(self, actions):
        time.sleep(self.delay)
        first = self.ended
        self.count[:, 0] = np.where(first, 0, self.count[:, 0] + 1)
        terminated = (actions == 2) & ~first
        self.ended = terminated | (self.count[:, 0] >= LIMIT)
        step_type = np.where(first, FIRST, np.where(self.ended, LAST, MID))
        return TimeStep(step_type, self.count[:, 0], 1.0 - terminated, self.count)

    def close(self):
        pass


class TinyState(NamedTuple):
    params: jax.Array


@dataclasses.dataclass(frozen=True)
class TinySettings(Settings):
    delay: float = setting(0.0, "Seconds that each update sleeps.", at_least=0)
    diverge_after: int = setting(2**30, "The update whose loss is NaN.")


@dataclasses.dataclass(frozen=True)
class TinyAgent:
    """Its actions depend on its parameters, and those on every batch, so any change of order shows."""

    num_actions: int
    settings: TinySettings
    sampling = Sampling(8, length=3, context=1, sampler=Prioritised(lambda steps: steps.timestep.reward[:, 1]))

    def init(self, key):
        return TinyState(jax.random.normal(key, (2,)).at[1].set(0))

    def acting_params(self, state):
        return state.params

    def init_memory(self, env_index):
        return env_index.astype(jnp.float32)

    def act(self, params, key, memory, timestep, mode):
        noise = jax.random.uniform(key, memory.shape)
        action = (1000 * (noise + params[0] + memory)).astype(jnp.int32) % self.num_actions
        return action, (memory + noise) % 1, noise.astype(jnp.bfloat16)

    def relabel(self, state, key, batch):
        return batch._replace(labels=batch.steps.timestep.reward.sum(1) + batch.steps.extras.sum(1))

    def learn(self, state, key, batch):
        labels = batch.labels
        if self.settings.delay:
            labels = jax.pure_callback(self._sleep, jax.ShapeDtypeStruct(labels.shape, labels.dtype), labels)
        # On a grid, so that sums and products are exact however a compiler fuses them.
        errors = jnp.round(256 * (labels + jax.random.uniform(key, labels.shape) - state.params[0])) / 256
        params = state.params + jnp.array([(jnp.round(16 * batch.weights) * errors).mean() / 128, 1])
        loss = jnp.where(params[1] > self.settings.diverge_after, jnp.nan, jnp.abs(errors).mean())
        return TinyState(params), LearnInfo({"loss": loss}, jnp.abs(errors), batch.steps.extras[:, 1:] / 2)

    def _sleep(self, labels):
        time.sleep(self.settings.delay)
        return labels


def tiny(specs, settings=TinySettings()):
    return TinyAgent(specs.action.num_values, settings)
