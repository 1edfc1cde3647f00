"""An environment that shows its own state, for agents that search the true simulator."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from dm_env import TimeStep, specs

from .packing import Packing
from .protocols import SIMULATOR_STATE, Env, ObservationSpec


class Revealed:
    """Adds the state to each observation, as one array of bytes that replay stores like any other."""

    def __init__(self, env: Env) -> None:
        self.env = env
        self._packing = Packing(jax.eval_shape(env.reset, jax.random.key(0))[0])

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def observation_spec(self) -> ObservationSpec:
        return _entries(self.env.observation_spec()) | {SIMULATOR_STATE: specs.Array((self._packing.size,), np.uint8)}

    def action_spec(self) -> specs.Array:
        return self.env.action_spec()

    def reset(self, key: jax.Array) -> tuple[Any, TimeStep]:
        return self._reveal(*self.env.reset(key))

    def step(self, state: Any, key: jax.Array, action: jax.Array) -> tuple[Any, TimeStep]:
        return self._reveal(*self.env.step(state, key, action))

    def state_of(self, observation: Mapping[str, jax.Array]) -> Any:
        """The state behind one observation."""
        return self._packing.unpack(observation[SIMULATOR_STATE])

    def _reveal(self, state: Any, timestep: TimeStep) -> tuple[Any, TimeStep]:
        shown = {SIMULATOR_STATE: self._packing.pack(state)}
        return state, timestep._replace(observation=_entries(timestep.observation) | shown)


def _entries(observation: Any) -> dict[str, Any]:
    return dict(observation) if isinstance(observation, Mapping) else {"observation": observation}
