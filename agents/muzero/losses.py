"""MuZero's loss over an unrolled model."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ..replay.history import Stack
from .model import LearnedModel
from .targets import Targets


class Predictions(NamedTuple):
    """Logits along an unroll."""

    policy: jax.Array  # [B, K + 1, A]
    value: jax.Array  # [B, K + 1, bins]
    reward: jax.Array  # [B, K, bins]


def unroll(model: LearnedModel, params: Any, stack: Stack, actions: jax.Array) -> Predictions:
    """Runs the model from each stack along `[B, K]` actions. Each head then reads all steps at once."""

    def step(state: jax.Array, action: jax.Array) -> tuple[Any, jax.Array]:
        state = model.bind(params).advance(state, action)
        # Halving what flows back from later steps keeps the gradient's size independent of K.
        return optax.scale_gradient(state, 0.5), state

    network = model.bind(params)
    root = network.represent(stack)
    states = jnp.concatenate([root[None], jax.lax.scan(step, root, actions.T)[1]])

    def read(head: Any, states: jax.Array) -> jax.Array:
        return head(states.reshape(-1, *root.shape[1:])).reshape(len(states), len(root), -1).swapaxes(0, 1)

    return Predictions(read(network.policy, states), read(network.value, states), read(network.reward, states[1:]))


def muzero_loss(
    params: Any, model: LearnedModel, stack: Stack, targets: Targets, weights: jax.Array, value_weight: float
) -> tuple[jax.Array, dict[str, jax.Array]]:
    """Cross-entropies of policy, value and reward. The root has weight 1, and each of K later steps 1/K."""
    predicted = unroll(model, params, stack, targets.action)
    depth = targets.action.shape[1]
    scale = weights[:, None] * jnp.where(jnp.arange(depth + 1) == 0, 1, 1 / depth)

    def total(losses: jax.Array, mask: jax.Array) -> jax.Array:
        steps = slice(-losses.shape[1], None)
        return jnp.where(mask[:, steps], losses * scale[:, steps], 0).sum(axis=1).mean()

    policy = total(optax.softmax_cross_entropy(predicted.policy, targets.policy), targets.playing)
    value = total(model.support.loss(predicted.value, targets.value), targets.known)
    reward = total(model.support.loss(predicted.reward, targets.reward), targets.known)
    loss = policy + value_weight * value + reward
    metrics = {"loss/total": loss, "loss/policy": policy, "loss/value": value, "loss/reward": reward}
    return loss, metrics | diagnostics(model, predicted, targets)


def diagnostics(model: LearnedModel, predicted: Predictions, targets: Targets) -> dict[str, jax.Array]:
    """The model's error by depth, the value's calibration, and how far search moved from the prior."""

    def mean(values: jax.Array, mask: jax.Array) -> jax.Array:
        return jnp.where(mask, values, 0).sum(axis=0) / jnp.maximum(mask.sum(axis=0), 1)

    value = model.support.mean(predicted.value)
    value_error = mean(jnp.abs(value - targets.value), targets.known)
    reward_error = mean(jnp.abs(model.support.mean(predicted.reward) - targets.reward), targets.known[:, 1:])
    gain = optax.kl_divergence(jax.nn.log_softmax(predicted.policy[:, 0]), targets.policy[:, 0])
    return {
        **{f"value_error/depth_{k}": error for k, error in enumerate(value_error)},
        **{f"reward_error/depth_{k}": error for k, error in enumerate(reward_error, start=1)},
        "value/predicted": value[:, 0].mean(),
        "value/target": targets.value[:, 0].mean(),
        "search/kl_from_prior": mean(gain, targets.playing[:, 0]),
    }
