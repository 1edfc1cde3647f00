"""A Horde (Sutton et al. 2011): many general value functions, learned off-policy from one stream of experience."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ..classical.agent import Metrics, OnlineAgent, watched_loss
from ..classical.features import Phi, as_features, unit
from ..classical.policies import as_policy
from ..classical.spaces import count_actions
from ..classical.transitions import Transition
from ..protocols import Mode
from .definition import GVF, Questions, as_questions

MAX_WEIGHTS = 2**28


class HordeState(NamedTuple):
    params: jax.Array  # [features, N, D]
    corrections: jax.Array | None  # the same shape: each question's estimate of its expected TD error
    steps: jax.Array
    largest_cumulant: jax.Array


class Horde(OnlineAgent):
    """Learns state values by TD with gradient correction (TDC, Sutton et al. 2009), which is stable off-policy:

    θ ← θ + αρ (δφ − γ (hᵀφ) φ') and h ← h + β (ρδ − hᵀφ) φ, where ρ = π(a | s) / behaviour(a | s).

    Args:
        features: a function of one observation, an `[S, d]` table or `Features`. Default: one-hot.
        behaviour: the policy that it acts by. It must try whatever a question's policy does. Default: uniform.
        step_size: α, a number or a function of the count of steps, such as an optax schedule.
        correction_ratio: β over α. At 0 this is plain off-policy TD, which is faster and can diverge.
            Default: 1, or 0 with one-hot features, where it cannot.
    """

    def __init__(
        self,
        specs: Specs,
        questions: GVF | Questions,
        features: Any = None,
        behaviour: Any = None,
        step_size: Any = 0.1,
        correction_ratio: float | None = None,
    ) -> None:
        self.specs, self.features = specs, as_features(features, specs.observation)
        self.behaviour = as_policy(behaviour, specs, "the behaviour")
        self.questions, self.count, self.shape = as_questions(questions, specs)
        self.step_size = step_size if callable(step_size) else lambda _: step_size
        if correction_ratio is None:
            correction_ratio = 0.0 if self.features.active is unit else 1.0
        self.correction_ratio = correction_ratio
        if not (callable(step_size) or step_size > 0) or not correction_ratio >= 0:
            given = f"{step_size} and {correction_ratio}"
            raise UsageError(f"step_size must be above 0 and correction_ratio at least 0, not {given}.")
        if (weights := math.prod(self.layout)) > MAX_WEIGHTS:
            raise UsageError(f"this Horde would have {weights:,} weights, more than the limit of {MAX_WEIGHTS:,}.")

    @property
    def layout(self) -> tuple[int, int, int]:
        return self.features.size, math.prod(self.count), math.prod(self.shape)

    def init(self, key: jax.Array) -> HordeState:
        corrections = jnp.zeros(self.layout) if self.correction_ratio else None
        return HordeState(jnp.zeros(self.layout), corrections, jnp.int32(0), jnp.float32(0))

    def predict(self, params: jax.Array, observation: Any) -> jax.Array:
        """`[N, D]`, as one state's `Answers.values`."""
        return self.features.active(observation).dot(params).reshape(*self.count, *self.shape)

    def probabilities(self, params: Any, observation: Any, mode: Mode) -> jax.Array:
        return self.behaviour(observation)

    def terms(self, step: Transition) -> tuple[Phi, Phi, Any]:
        """φ, φ' and the `[N, 1]` ρ of a transition."""
        chances = self.questions.each(self.specs, lambda gvf: gvf.policy(step.observation)[step.action])
        ratios = chances[:, None] / self.behaviour(step.observation)[step.action]
        return self.features.active(step.observation), self.features.active(step.next_observation), ratios

    def update(self, state: HordeState, key: jax.Array, step: Transition) -> tuple[HordeState, Metrics]:
        cumulants, continuations = self.questions.each(self.specs, lambda gvf: gvf.signals(step))
        cumulants, continuations = cumulants.reshape(self.layout[1:]), continuations[:, None]
        (phi, following, ratios), rate = self.terms(step), step.weight * self.step_size(state.steps)
        phi, following = phi.padded(), following.padded()
        errors = cumulants + continuations * following.dot(state.params) - phi.dot(state.params)
        params, corrections = phi.add_to(state.params, rate * ratios * errors), state.corrections
        if corrections is not None:
            expected = phi.dot(corrections)
            params = following.add_to(params, -rate * ratios * continuations * expected)
            corrections = phi.add_to(corrections, self.correction_ratio * rate * (ratios * errors - expected))
        largest = jnp.maximum(state.largest_cumulant, jnp.abs(cumulants).max())
        state = HordeState(params, corrections, state.steps + (step.weight > 0), largest)
        return state, {"loss": watched_loss(step.weight * errors, largest)}


class ActionHorde(Horde):
    """The same rule for action values (GQ(0), Maei and Sutton 2010). Each action has its own copy of the features,
    φ' is their mean under the question's policy, and ρ is 1.
    """

    @property
    def layout(self) -> tuple[int, int, int]:
        size, count, width = super().layout
        return size * count_actions(self.specs), count, width

    def predict(self, params: jax.Array, observation: Any) -> jax.Array:
        """`[N, A, D]`, as one state's `Answers.action_values`."""
        values = self.features.active(observation).dot(params.reshape(self.features.size, -1, *params.shape[1:]))
        return jnp.swapaxes(values, 0, 1).reshape(*self.count, -1, *self.shape)

    def terms(self, step: Transition) -> tuple[Phi, Phi, Any]:
        phi, following = self.features.active(step.observation), self.features.active(step.next_observation)
        policies = self.questions.each(self.specs, lambda gvf: gvf.policy(step.next_observation))
        count, actions = policies.shape
        indices = following.indices[:, None] * actions + jnp.arange(actions)
        mean = Phi(indices.ravel(), (following.values[:, None, None] * policies.T).reshape(-1, count))
        return Phi(phi.indices * actions + step.action, phi.values), mean, 1.0
