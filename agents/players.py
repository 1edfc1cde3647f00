"""Agents as players of a match."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from dm_env import TimeStep

from .protocols import Agent, RemembersMoves


@dataclasses.dataclass(frozen=True)
class AgentPlayer:
    """Plays as in evaluation. Its parameters are the agent's `acting_params`."""

    agent: Agent

    def init_memory(self, env_index: jax.Array) -> Any:
        return self.agent.init_memory(env_index)

    def move(self, params: Any, key: jax.Array, memory: Any, state: Any, timestep: TimeStep) -> tuple[jax.Array, Any]:
        action, memory, _ = self.agent.act(params, key, memory, timestep, "eval")
        return action, self.remember(memory, jnp.zeros_like(action))  # so that an idle player's memory needs no search

    def remember(self, memory: Any, action: jax.Array) -> Any:
        return self.agent.remember(memory, action) if isinstance(self.agent, RemembersMoves) else memory
