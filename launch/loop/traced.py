"""Tracing an agent once, though planning a run needs its shapes before any program is built."""

from typing import Any

import jax

from ...agents.protocols import Agent


def traced_once(agent: Agent) -> Agent:
    """The same agent. A later call with the same shapes, on the same mesh, reuses the first one's trace."""
    return _Jitted(agent)  # pyright: ignore[reportReturnType]


class _Jitted:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.relabel, self.learn = jax.jit(agent.relabel, inline=True), jax.jit(agent.learn, inline=True)
        self.act = jax.jit(agent.act, static_argnums=4, inline=True)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)
