"""Linear expectation models (Sutton, Szepesvári, Geramifard and Bowling 2008), of actions and of options alike.

An option's model has its discount folded in (Sorg and Singh 2010), so it is used at `discount=1`.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ..envs.errors import UsageError
from .divergence import require_finite

RUNAWAY = 1e6  # a value or an error of this many times the largest reward is divergence, long before it overflows


class LinearModel(NamedTuple):
    """From features φ, action a leads to F_a φ on average and pays b_aᵀφ. An episode's end has φ = 0.

    The arrays are laid out as a `TabularMDP`'s, which they equal for one-hot features.
    """

    transitions: Any  # [d, A, d]
    rewards: Any  # [d, A]

    @property
    def F(self) -> jax.Array:
        """`[A, d, d]`, as the paper writes it."""
        return jnp.transpose(self.transitions, (1, 2, 0))

    @property
    def b(self) -> jax.Array:
        """`[A, d]`."""
        return jnp.transpose(self.rewards)

    def predict(self, features: Any) -> tuple[jax.Array, jax.Array]:
        """The `[..., A, d]` next features and `[..., A]` rewards that follow `[..., d]` features."""
        if jnp.shape(features)[-1:] != (len(self.rewards),):
            raise UsageError(f"this model takes {len(self.rewards)} features, not shape {list(jnp.shape(features))}.")
        following, rewards = (jnp.tensordot(features, table, 1, precision="highest") for table in self)
        return following, rewards

    def backup(self, features: Any, weights: Any, discount: Any) -> jax.Array:
        """`[..., A]`: b_aᵀφ + γ θᵀF_a φ."""
        following, rewards = self.predict(features)
        return rewards + discount * (following * weights).sum(-1)

    def discounted(self, discount: Any) -> "LinearModel":
        """Each action as an option of one step."""
        return LinearModel(discount * self.transitions, self.rewards)

    def select(self, index: int) -> "LinearModel":
        return LinearModel(self.transitions[:, index, None], self.rewards[:, index, None])

    def join(self, *others: "LinearModel") -> "LinearModel":
        return jax.tree.map(lambda *tables: jnp.hstack(tables), self, *others)

    def then(self, second: "LinearModel") -> "LinearModel":
        """Each of these options followed by the one option `second`: (F₂F₁, b₁ + F₁ᵀb₂)."""
        following, rewards = _only(second).predict(self.transitions)
        return LinearModel(following[:, :, 0], self.rewards + rewards[:, :, 0])

    def fixed_point(self, discount: Any) -> jax.Array:
        """θ = (I − γFᵀ)⁻¹b, where planning with the model of one action or policy ends if it converges."""
        transitions, rewards = _only(self)
        return solve_regular(jnp.eye(len(rewards)) - discount * transitions[:, 0], rewards[:, 0])


def _only(model: LinearModel) -> LinearModel:
    if model.rewards.shape[1] != 1:
        raise UsageError(f"this needs the model of one action, not of {model.rewards.shape[1]}. `select` picks one.")
    return model


def solve_regular(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """Solves a linear system, unless rounding would decide the answer."""
    regular = jnp.linalg.cond(matrix) * jnp.finfo(matrix.dtype).eps < 0.1
    solution = jnp.where(regular, jnp.linalg.solve(matrix, vector), jnp.nan)
    return require_finite(solution, "the values have no single fixed point. Lower the discount, or use other features.")


@dataclasses.dataclass(frozen=True)
class Expectation:
    """A `Model` whose parameters are a `LinearModel`, and whose latent is `[B, d]` features."""

    discount: float = 1.0

    def step(self, params: LinearModel, key: jax.Array, latent: Any, action: jax.Array) -> tuple[Any, Any, Any]:
        (following, rewards), taken = params.predict(latent), (jnp.arange(len(action)), action)
        return following[taken], rewards[taken], jnp.full(len(action), self.discount)


def projected_value_iteration(
    features: Any,
    following: Any,
    rewards: Any,
    discount: Any,
    iterations: int,
    limits: tuple[float, float] | None = None,
) -> jax.Array:
    """The `[d]` weights after fitting θᵀφ to max over a of r + γ θᵀφ' by least squares, `iterations` times.

    Args:
        features: `[N, d]`, of the states to plan for.
        following: `[N, A, d]` expected next features, as `LinearModel.predict` gives them, or any other model.
        rewards: `[N, A]`, with −∞ for what is unavailable.
        limits: the lowest and the highest true value, if known. Keeping targets between them rules out divergence.
    """
    features, following, rewards = map(jnp.asarray, (features, following, rewards))
    if rewards.ndim != 2 or features.shape[:-1] != rewards.shape[:1] or following.shape[:-1] != rewards.shape:
        shapes = ", ".join(str(list(array.shape)) for array in (features, following, rewards))
        raise UsageError(f"features, following and rewards must have shapes [N, d], [N, A, d], [N, A], not {shapes}.")
    projection = jnp.linalg.pinv(features, rtol=100 * jnp.finfo(features.dtype).eps)

    def targets(weights: jax.Array) -> jax.Array:
        backed_up = (rewards + discount * jnp.matmul(following, weights, precision="highest")).max(-1)
        return backed_up if limits is None else backed_up.clip(*limits)

    def improve(_: Any, weights: jax.Array) -> jax.Array:
        return jnp.matmul(projection, targets(weights), precision="highest")

    weights = jax.lax.fori_loop(0, iterations, improve, jnp.zeros_like(features[0]))
    bounded = jnp.abs(targets(weights)).max() <= RUNAWAY * jnp.abs(rewards).max(where=rewards != -jnp.inf, initial=0)
    return require_finite(jnp.where(bounded, weights, jnp.nan), "planning diverged with these features and states.")
