"""Which feature vectors linear Dyna plans from (Sutton, Szepesvári, Geramifard and Bowling 2008)."""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp

from ...planning.linear import LinearModel
from ..classical.features import Phi, unit


class Backups(NamedTuple):
    """TD(0) in a model: θ ← θ + α δ φ, with δ = max over a of b_aᵀφ + γ θᵀF_a φ, less θᵀφ."""

    model: LinearModel
    discount: float
    rate: Any

    def action_values(self, weights: jax.Array, phi: Phi) -> jax.Array:
        return phi.dot(self.model.rewards) + self.discount * (phi.dot(self.model.transitions) * weights).sum(-1)

    def update(self, weights: jax.Array, phi: Phi) -> tuple[jax.Array, jax.Array]:
        """The new weights, and δ."""
        error = self.action_values(weights, phi).max() - phi.dot(weights)
        return phi.add_to(weights, self.rate * error), error


class Sweeping(Protocol):
    def init(self, size: int, example: Phi) -> Any:
        """Its agenda: whatever it needs to pick feature vectors."""
        ...

    def __call__(
        self, backups: Backups, weights: jax.Array, agenda: Any, key: jax.Array, phi: Phi, error: jax.Array
    ) -> tuple[jax.Array, Any]:
        """The weights and the agenda, after a real step from φ with this TD error. On a reset the rate is 0."""
        ...


@dataclasses.dataclass(frozen=True)
class RandomFeatures:
    """The paper's Dyna-Random: one feature at a time, drawn uniformly."""

    steps: int

    def init(self, size: int, example: Phi) -> None:
        return None

    def __call__(
        self, backups: Backups, weights: jax.Array, agenda: Any, key: jax.Array, phi: Phi, error: jax.Array
    ) -> tuple[jax.Array, None]:
        drawn = jax.vmap(unit)(jax.random.randint(key, (self.steps,), 0, len(weights)))
        return jax.lax.scan(backups.update, weights, drawn)[0], None


@dataclasses.dataclass(frozen=True)
class VisitedFeatures:
    """Whole vectors, drawn from the latest real steps. In control, the maximum is then taken in a real state."""

    steps: int
    memory: int

    def init(self, size: int, example: Phi) -> tuple[Phi, jax.Array]:
        return jax.tree.map(lambda x: jnp.zeros((self.memory, *x.shape), x.dtype), example), jnp.int32(0)

    def __call__(
        self, backups: Backups, weights: jax.Array, agenda: Any, key: jax.Array, phi: Phi, error: jax.Array
    ) -> tuple[jax.Array, Any]:
        (ring, count), real = agenda, backups.rate > 0
        slot = jnp.where(real, count % self.memory, self.memory)
        ring, count = jax.tree.map(lambda old, new: old.at[slot].set(new, mode="drop"), ring, phi), count + real
        slots = jax.random.randint(key, (self.steps,), 0, jnp.minimum(count, self.memory))
        return jax.lax.scan(backups.update, weights, jax.tree.map(lambda x: x[slots], ring))[0], (ring, count)


@dataclasses.dataclass(frozen=True)
class PrioritizedFeatures:
    """The paper's Dyna-MG. Active features join a queue at |δφᵢ|. Up to `steps` times, the first one leaves it, and
    each feature that leads to that one is updated and joins at its own |δ|.
    """

    steps: int
    threshold: float

    def init(self, size: int, example: Phi) -> jax.Array:
        return jnp.zeros(size)

    def __call__(
        self, backups: Backups, weights: jax.Array, agenda: Any, key: jax.Array, phi: Phi, error: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        def pop(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            done, weights, queue = carry
            first = queue.argmax()
            leads_here = (backups.model.transitions[:, :, first] != 0).any(-1)
            before = jnp.flatnonzero(leads_here, size=len(queue))

            def update(position: jax.Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
                weights, error = backups.update(carry[0], unit(before[position]))
                return weights, carry[1].at[before[position]].max(jnp.abs(error))

            return done + 1, *jax.lax.fori_loop(0, leads_here.sum(), update, (weights, queue.at[first].set(0)))

        def unfinished(carry: tuple[Any, ...]) -> jax.Array:
            return (backups.rate > 0) & (carry[0] < self.steps) & (carry[2].max() > self.threshold)

        return jax.lax.while_loop(
            unfinished, pop, (0, weights, agenda.at[phi.indices].max(jnp.abs(error * phi.values)))
        )[1:]
