"""A policy as a file that JAX can run without planax."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from dm_env import TimeStep

from ..envs.packing import Packing
from ..envs.protocols import FIRST, MID
from .loop.collectors import blank_timestep
from .policy import Policy, act_alone
from .storage.folder import durable

PLATFORMS = ("cpu", "cuda", "tpu")


def export_policy(policy: Policy, path: Path) -> None:
    """Writes `(state, observation, reward) -> (action, state)`. The state is bytes, and zeros start an episode."""
    fresh = policy.agent.init_memory(jnp.zeros(1, jnp.int32)), jax.random.key(0), jnp.bool_(True)
    packing, params = Packing(fresh), jax.device_get(policy.params)

    def step(state: jax.Array, observation: Any, reward: jax.Array) -> tuple[jax.Array, jax.Array]:
        memory, key, under_way = packing.unpack(state)
        memory = optax.tree.where(under_way, memory, fresh[0])
        timestep = TimeStep(jnp.where(under_way, MID, FIRST), reward, jnp.float32(1), observation)
        action, memory, key = act_alone(policy.agent, jax.tree.map(jnp.asarray, params), key, memory, timestep)
        return action, packing.pack((memory, key, True))

    blank = blank_timestep(policy.specs, ())
    exported = jax.export.export(jax.jit(step), platforms=PLATFORMS)(
        np.zeros(packing.size, np.uint8), blank.observation, blank.reward
    )
    with durable(path) as file:
        file.write(exported.serialize())
