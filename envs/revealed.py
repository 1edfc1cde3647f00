"""An environment that shows its own state, for agents that search the true simulator."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep, specs

from .protocols import SIMULATOR_STATE, Env, ObservationSpec


class Revealed:
    """Adds the state to each observation, as one array of bytes that replay stores like any other."""

    def __init__(self, env: Env) -> None:
        self.env = env
        self._state = jax.eval_shape(env.reset, jax.random.key(0))[0]
        self._arrays = jax.eval_shape(lambda state: [_plain(x) for x in jax.tree.leaves(state)], self._state)
        self._sizes = [math.prod(array.shape) * array.dtype.itemsize for array in self._arrays]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def observation_spec(self) -> ObservationSpec:
        return _entries(self.env.observation_spec()) | {SIMULATOR_STATE: specs.Array((sum(self._sizes),), np.uint8)}

    def action_spec(self) -> specs.Array:
        return self.env.action_spec()

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]:
        return self._reveal(*self.env.reset(key))

    def step(self, state: Any, key: jax.Array, action: jax.Array) -> tuple[Any, TimeStep]:
        return self._reveal(*self.env.step(state, key, action))

    def state_of(self, observation: Mapping[str, jax.Array]) -> Any:
        """The state behind one observation."""
        pieces, leaves = jnp.split(observation[SIMULATOR_STATE], np.cumsum(self._sizes)[:-1]), []
        for piece, array, leaf in zip(pieces, self._arrays, jax.tree.leaves(self._state), strict=True):
            plain = piece.view(array.dtype).reshape(array.shape)
            leaves.append(jax.random.wrap_key_data(plain) if _is_key(leaf) else plain.astype(leaf.dtype))
        return jax.tree.unflatten(jax.tree.structure(self._state), leaves)

    def _reveal(self, state: Any, timestep: TimeStep) -> tuple[Any, TimeStep]:
        leaves = zip(jax.tree.leaves(state), self._arrays, strict=True)
        packed = jnp.concatenate([_plain(x).astype(array.dtype).reshape(-1).view(np.uint8) for x, array in leaves])
        return state, timestep._replace(observation=_entries(timestep.observation) | {SIMULATOR_STATE: packed})


def _entries(observation: Any) -> dict[str, Any]:
    return dict(observation) if isinstance(observation, Mapping) else {"observation": observation}


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaf: Any) -> jax.Array:
    leaf = jnp.asarray(leaf)
    return jax.random.key_data(leaf) if _is_key(leaf) else leaf.astype(np.uint8 if leaf.dtype == bool else leaf.dtype)
