"""Tiny MuZeros, and batches for them."""

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from planax.agents.muzero.targets import Extras
from planax.agents.protocols import Batch, Steps
from planax.envs import MID, Specs

KEY = jax.random.key(0)
SMALL = {"simulations": 4, "width": 8, "head_width": 8, "blocks": 0, "support": 5, "unroll": 2, "td_steps": 2}
VECTOR = Specs(specs.Array((3,), np.float32), specs.DiscreteArray(3))


def shaken(agent, scale=0.3):
    """A state whose heads are not zero, so that outputs depend on inputs."""
    state, random = jax.jit(agent.init)(KEY), np.random.default_rng(0)
    params = jax.tree.map(lambda x: np.asarray(x) + random.normal(0, scale, x.shape).astype(x.dtype), state.params)
    return state._replace(params=params)


def random_batch(agent, size=4):
    sampling, random = agent.sampling, np.random.default_rng(0)
    shape = size, sampling.context + sampling.length
    seen = size, sampling.context + sampling.observed
    observation = jax.tree.map(
        lambda spec: jnp.array(random.uniform(1, 3, seen + spec.shape), spec.dtype), agent.specs.observation
    )
    actions = agent.specs.action.num_values
    extras = Extras(jnp.full((*shape, actions), 1 / actions), jnp.full(shape, 7.0), jnp.zeros(shape, jnp.int8))
    timestep = TimeStep(jnp.full(shape, MID), jnp.ones(shape), jnp.ones(shape), observation)
    return Batch(Steps(timestep, jnp.zeros(shape, jnp.int32), extras), jnp.ones(size))
