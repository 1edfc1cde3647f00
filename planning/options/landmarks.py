"""Landmark options (Mann, Mannor and Precup 2015): a local plan to a nearby landmark, followed until close to it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..model import Model
from .simulated import OptionSet, step_once, take


@dataclasses.dataclass(frozen=True)
class Landmarks:
    """Some states, which may be random. As an `Approximator`, a state has the value of its nearest landmark."""

    states: Any  # [L]
    distance: Callable[[Any, Any], jax.Array]  # from a state to a landmark

    def distances(self, state: Any) -> jax.Array:
        return jax.vmap(self.distance, (None, 0))(state, self.states)

    def encode(self, state: Any) -> jax.Array:
        return self.distances(state).argmin()

    def value(self, weights: jax.Array, codes: jax.Array) -> jax.Array:
        return weights[codes]

    def fitter(self, states: Any) -> Callable[[jax.Array], jax.Array]:
        """Each landmark takes the target of the nearest of `states`, which are usually the landmarks themselves."""
        nearest = jax.vmap(self.distances)(states).argmin(0)
        return lambda targets: targets[nearest]


class Plan(NamedTuple):
    landmark: Any
    actions: jax.Array  # [horizon, ...]
    steps: jax.Array  # how many of them lead closest to the landmark
    miss: jax.Array  # the distance that then remains


@dataclasses.dataclass(frozen=True)
class LocalPlanner:
    """Tries sequences of actions in a deterministic relaxation, and keeps the one that comes closest, soonest."""

    relaxation: Model
    candidates: Callable[[Any, Any], jax.Array]  # state, landmark -> [C, horizon, ...] actions
    horizon: int

    def plan(self, state: Any, landmark: Any, distance: Callable[[Any, Any], jax.Array]) -> Plan:
        def advance(state: Any, action: jax.Array) -> tuple[Any, jax.Array]:
            state = step_once(self.relaxation, None, jax.random.key(0), state, action).state
            return state, distance(state, landmark)

        candidates = jnp.asarray(self.candidates(state, landmark))
        misses = jax.vmap(lambda actions: jax.lax.scan(advance, state, actions)[1], out_axes=1)(candidates)
        step, candidate = jnp.divmod(misses.argmin(), len(candidates))
        return Plan(landmark, candidates[candidate], step + 1, misses.min())


def landmark_options(landmarks: Landmarks, planner: LocalPlanner, neighbours: int, radius: float) -> OptionSet:
    """From any state, an option for each of the nearest `neighbours` landmarks that a plan gets within `radius` of.

    If no plan does, the one that comes closest may start. An option ends within the radius, or with its plan.
    """

    def propose(state: Any) -> tuple[Plan, jax.Array]:
        nearby = take(landmarks.states, jax.lax.top_k(-landmarks.distances(state), neighbours)[1])
        plans = jax.vmap(lambda landmark: planner.plan(state, landmark, landmarks.distance))(nearby)
        return plans, plans.miss <= jnp.maximum(radius, plans.miss.min())

    def stops(plan: Plan, state: Any, step: jax.Array) -> jax.Array:
        return (step >= plan.steps) | (landmarks.distance(state, plan.landmark) <= radius)

    return OptionSet(propose, lambda plan, _, step: plan.actions[step], stops, planner.horizon)
