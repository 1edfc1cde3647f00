"""PlaNet's behaviour: no actor and no critic, only planning in latent space."""

import dataclasses
from typing import Any

import jax

from ...planning import cross_entropy_method
from ..networks.actions import Actions
from ..networks.precision import cast_weights
from .rssm import State
from .world_model import WorldModel


@dataclasses.dataclass(frozen=True)
class LatentModel:
    """The world model as a `planning.Model`, which takes the environment's own actions."""

    world: WorldModel
    actions: Actions

    def step(self, params: Any, key: jax.Array, latent: State, action: jax.Array) -> tuple[State, jax.Array, jax.Array]:
        noise = self.world.rssm.latent.noise(key, (len(action),))
        latent = self.world.advance(params, latent, self.actions.encode(action), noise)
        return latent, *self.world.predict(params, latent.features)


@dataclasses.dataclass(frozen=True)
class Planner:
    """The cross-entropy method, started afresh for each decision. It has nothing to learn."""

    model: LatentModel
    horizon: int
    candidates: int
    iterations: int
    elites: int

    def act(self, params: Any, key: jax.Array, state: State, legal: jax.Array | None, greedy: bool) -> jax.Array:
        plan = cross_entropy_method(
            cast_weights(params, self.model.world.rssm.dtype),
            key,
            state,
            self.model,
            self.model.actions.spec,
            horizon=self.horizon,
            candidates=self.candidates,
            iterations=self.iterations,
            elites=self.elites,
        )
        return self.model.actions.encode(plan.action)

    def init(self, key: jax.Array, state: State) -> tuple[dict[str, Any], None]:
        return {}, None

    def noise(self, key: jax.Array, starts: int) -> None:
        return None

    def losses(self, *_: Any) -> tuple[dict[str, jax.Array], None, dict[str, jax.Array]]:
        return {}, None, {}

    def after_update(self, *_: Any) -> None:
        return None
