"""The parts that decide when the learner's network replaces the kept one, and which of the two acts."""

import dataclasses
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import optax

from ...planning.matches import play_match
from ...planning.vmapped import least
from ..players import AgentPlayer
from ..protocols import ActingParams


class Succession(Protocol):
    def acting(self, params: Any, kept: Any) -> Any: ...

    def __call__(
        self, agent: Any, key: jax.Array, params: Any, kept: Any, updates: jax.Array
    ) -> tuple[Any, dict[str, jax.Array]]:
        """The kept parameters after an update, and metrics."""
        ...


@dataclasses.dataclass(frozen=True)
class Periodic:
    """The latest network acts. The kept one is a target network, copied every `target_period` updates."""

    def acting(self, params: Any, kept: Any) -> Any:
        return params

    def __call__(
        self, agent: Any, key: jax.Array, params: Any, kept: Any, updates: jax.Array
    ) -> tuple[Any, dict[str, jax.Array]]:
        return optax.tree.where(updates % agent.settings.target_period == 0, params, kept), {}


@dataclasses.dataclass(frozen=True)
class Gated:
    """AlphaGo Zero's: the best network so far acts, until a candidate wins over `threshold` of a match against it.

    Draws do not count, and a match of nothing but draws goes to the candidate.
    """

    period: int
    games: int
    threshold: float
    opening: int

    def acting(self, params: Any, kept: Any) -> Any:
        return kept

    def passes(self, returns: jax.Array) -> jax.Array:
        wins, decided = (returns > 0).sum(), (returns != 0).sum()
        return (wins > self.threshold * decided) | (decided == 0)

    def __call__(
        self, agent: Any, key: jax.Array, params: Any, kept: Any, updates: jax.Array
    ) -> tuple[Any, dict[str, jax.Array]]:
        def contest() -> jax.Array:
            both = ActingParams(params, updates), ActingParams(kept, updates)
            players = AgentPlayer(agent), AgentPlayer(agent)
            return self.passes(play_match(agent.simulator, players, both, key, -(-self.games // 2), self.opening))

        passed = jax.lax.cond(least(updates) % self.period == 0, contest, lambda: jnp.bool_(False))
        # The logs average over updates, which turns this into the share of matches that were won.
        return optax.tree.where(passed, params, kept), {"gate/pass_rate": passed * self.period}
