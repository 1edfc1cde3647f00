"""Learning a linear expectation model, a step at a time or by least squares, and LSTD."""

from typing import Any

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ...planning.divergence import require_finite
from ...planning.linear import LinearModel, solve_regular
from ..classical.features import Features, Phi, as_features
from ..classical.spaces import count_actions
from ..classical.transitions import Transition

MAX_ENTRIES = 2**27


def empty_model(size: int, actions: int) -> LinearModel:
    return LinearModel(jnp.zeros((size, actions, size)), jnp.zeros((size, actions)))


def check_model_size(size: int, actions: int) -> None:
    if actions * size**2 > MAX_ENTRIES:
        most = int((MAX_ENTRIES / actions) ** 0.5)
        raise UsageError(
            f"a linear model of {actions} actions takes at most {most:,} features, not {size:,}. Try dyna_q."
        )


def learn_step(model: LinearModel, phi: Phi, action: Any, reward: Any, following: jax.Array, rate: Any) -> LinearModel:
    """F_a ← F_a + α (φ' − F_a φ) φᵀ and b_a ← b_a + α (r − b_aᵀφ) φ. It touches only the active features' rows."""

    def move(table: jax.Array, error: jax.Array) -> jax.Array:
        pairs, rows = _by_pair(table, phi, action)
        return pairs.add_to(rows, rate * error).reshape(table.shape)

    return LinearModel(*map(move, model, step_errors(model, phi, action, reward, following)))


def step_errors(model: LinearModel, phi: Phi, action: Any, reward: Any, following: jax.Array) -> tuple[Any, Any]:
    """φ' − F_a φ and r − b_aᵀφ."""
    expected, paid = (Phi.dot(*_by_pair(table, phi, action)) for table in model)
    return following - expected, reward - paid


def _by_pair(table: jax.Array, phi: Phi, action: Any) -> tuple[Phi, jax.Array]:
    """φ and the table, indexed by pairs of a feature and an action."""
    return Phi(phi.indices * table.shape[1] + action, phi.values), table.reshape(-1, *table.shape[2:])


def least_squares_model(
    specs: Specs, steps: Transition, features: Any = None, *, per_action: bool = True
) -> LinearModel:
    """The F and b of least squared error on `[N]` transitions: for each action, or one for the policy followed."""
    features, actions = as_features(features, specs.observation), count_actions(specs) if per_action else 1
    check_model_size(features.size, actions)
    before, after = _feature_matrices(features, steps)

    def regress(action: jax.Array) -> jax.Array:
        weighted = before.T * steps.weight * (steps.action % actions == action)
        moments = jnp.matmul(weighted, jnp.column_stack([before, after, steps.reward]), precision="highest")
        # Scaled to a unit diagonal, or `lstsq` would take a rare or a small feature for rounding, and drop it.
        activity = jnp.diagonal(moments)[:, None]
        scale = jnp.where(activity > 0, activity, 1) ** -0.5
        gram, targets = jnp.split(scale * moments, [features.size], 1)
        return scale * jnp.linalg.lstsq(gram * scale.T, targets)[0]

    fitted = jnp.swapaxes(jax.lax.map(regress, jnp.arange(actions)), 0, 1)
    return require_finite(LinearModel(fitted[..., :-1], fitted[..., -1]), "the features or rewards are not finite.")


def lstd(specs: Specs, steps: Transition, discount: Any, features: Any = None) -> jax.Array:
    """LSTD(0): the θ with Σ φ (r + γ θᵀφ' − θᵀφ) = 0. A feature that was never active gets weight 0."""
    before, after = _feature_matrices(as_features(features, specs.observation), steps)
    weighted = before.T * steps.weight
    activity = (weighted * before.T).sum(-1, keepdims=True)
    weighted /= jnp.where(activity > 0, activity, 1)
    matrix = jnp.matmul(weighted, before - discount * after, precision="highest") + jnp.diag(activity[:, 0] == 0)
    return solve_regular(matrix, (weighted * steps.reward).sum(-1))


def _feature_matrices(features: Features, steps: Transition) -> tuple[jax.Array, jax.Array]:
    each = jax.vmap(features)
    return each(steps.observation), each(steps.next_observation) * steps.discount[:, None]
