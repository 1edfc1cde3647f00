"""Model-predictive control: sample sequences of actions, score them in a `Model`, and play the first action."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ..envs.errors import UsageError
from .model import Model


class Plan(NamedTuple):
    action: jax.Array  # [B, ...], to play now
    actions: jax.Array  # [B, H, ...]
    value: jax.Array  # [B], the mean return of the last elite


class _Gaussian(NamedTuple):
    """Over continuous actions scaled to [−1, 1]."""

    mean: jax.Array
    std: jax.Array

    def sample(self, key: jax.Array, count: int) -> jax.Array:
        return jnp.clip(self.mean + self.std * jax.random.normal(key, (count, *self.mean.shape)), -1, 1)

    def fit(self, elite: jax.Array) -> "_Gaussian":
        return _Gaussian(elite.mean(0), jnp.sqrt(elite.var(0) + 1e-6))

    def mode(self) -> jax.Array:
        return self.mean


class _Categorical(NamedTuple):
    probabilities: jax.Array

    def sample(self, key: jax.Array, count: int) -> jax.Array:
        return jax.random.categorical(key, jnp.log(self.probabilities), shape=(count, *self.probabilities.shape[:-1]))

    def fit(self, elite: jax.Array) -> "_Categorical":
        return _Categorical(jax.nn.one_hot(elite, self.probabilities.shape[-1]).mean(0))

    def mode(self) -> jax.Array:
        return self.probabilities.argmax(-1)


def cross_entropy_method(
    params: Any,
    key: jax.Array,
    latent: Any,
    model: Model,
    action_spec: specs.BoundedArray,
    *,
    horizon: int = 12,
    candidates: int = 1000,
    iterations: int = 10,
    elites: int = 100,
) -> Plan:
    """Refits a distribution over action sequences to its best samples. The defaults are PlaNet's.

    Args:
        params: passed on to the model.
        key: consumed.
        latent: any pytree of `[B, ...]` states to plan from.
        model: called on batches of `candidates × B`.
        action_spec: discrete, or continuous with finite bounds. Each plan starts from a uniform distribution, or
            from a unit normal over the bounds scaled to [−1, 1].
        horizon: actions in a sequence.
        candidates: sequences sampled in each iteration.
        iterations: refits.
        elites: how many of the best sequences each refit uses.
    """
    if min(horizon, iterations, elites) < 1 or elites > candidates:
        raise UsageError("horizon, iterations and elites must be at least 1, and elites at most candidates.")
    batch = len(jax.tree.leaves(latent)[0])
    shape = (batch, horizon, *action_spec.shape)
    if isinstance(action_spec, specs.DiscreteArray):
        initial, centre, radius = _Categorical(jnp.ones((*shape, action_spec.num_values))), 0, 1
    else:
        low, high = action_spec.minimum, action_spec.maximum
        if not (np.isfinite(low).all() and np.isfinite(high).all()):
            raise UsageError(f"continuous actions need finite bounds, not {low} and {high}.")
        initial, centre, radius = _Gaussian(jnp.zeros(shape), jnp.ones(shape)), (high + low) / 2, (high - low) / 2
    starts = jax.tree.map(lambda x: jnp.broadcast_to(x, (candidates, *x.shape)).reshape(-1, *x.shape[1:]), latent)

    def refit(proposal: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        sample_key, model_key = jax.random.split(key)
        samples = proposal.sample(sample_key, candidates)  # [candidates, B, H, ...]
        actions = (centre + radius * samples).reshape(-1, *shape[1:])
        returns = score_actions(params, model_key, starts, model, actions).reshape(candidates, batch)
        best_returns, best = jax.lax.top_k(returns.T, elites)
        return proposal.fit(samples[best.T, jnp.arange(batch)]), best_returns.mean(-1)

    proposal, values = jax.lax.scan(refit, initial, jax.random.split(key, iterations))
    actions = centre + radius * proposal.mode()
    return Plan(actions[:, 0], actions, values[-1])


def random_shooting(
    params: Any,
    key: jax.Array,
    latent: Any,
    model: Model,
    action_spec: specs.BoundedArray,
    *,
    horizon: int = 12,
    candidates: int = 1000,
) -> Plan:
    """The best of `candidates` random sequences: the cross-entropy method with one iteration and one elite."""
    sizes = {"horizon": horizon, "candidates": candidates, "iterations": 1, "elites": 1}
    return cross_entropy_method(params, key, latent, model, action_spec, **sizes)


def score_actions(params: Any, key: jax.Array, latent: Any, model: Model, actions: jax.Array) -> jax.Array:
    """The `[B]` discounted returns of `[B, H, ...]` actions, along one sampled rollout each."""

    def step(carry: Any, inputs: Any) -> tuple[Any, None]:
        latent, total, weight = carry
        latent, reward, discount = model.step(params, inputs[0], latent, inputs[1])
        return (latent, total + jnp.where(weight == 0, 0, weight * reward), weight * discount), None

    inputs = jax.random.split(key, actions.shape[1]), jnp.swapaxes(actions, 0, 1)
    return jax.lax.scan(step, (latent, jnp.zeros(len(actions)), jnp.ones(len(actions))), inputs)[0][1]
