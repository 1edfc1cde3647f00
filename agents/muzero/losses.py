"""MuZero's loss over an unrolled model."""

import dataclasses
from typing import Any, Protocol

import jax
import jax.numpy as jnp

from ..replay.history import Stack
from .model import Model, Predictions, Term
from .targets import Targets


class ExtraLoss(Protocol):
    """A further term. It may have parameters of its own, which are kept under its name."""

    @property
    def name(self) -> str: ...

    @property
    def reads_future(self) -> bool: ...

    def init(self, key: jax.Array, state: jax.Array) -> Any: ...

    def __call__(self, params: Any, model: Any, stacks: Stack, predicted: Predictions, targets: Targets) -> Term: ...


@dataclasses.dataclass(frozen=True)
class Loss:
    """The policy's and the value's losses, the model's own, and any extra. Each step after the root weighs 1/K."""

    value_weight: float
    root_weight: float = 1.0
    extra: tuple[ExtraLoss, ...] = ()

    def __call__(
        self, params: Any, model: Model, key: jax.Array, stacks: Stack, targets: Targets, weights: jax.Array
    ) -> tuple[jax.Array, tuple[dict[str, jax.Array], jax.Array]]:
        """The loss, with the metrics and the `[B]` values that the network gave the roots."""
        predicted = model.unroll(params, key, stacks, targets)
        terms = {
            "policy": Term(model.policy.loss(predicted.policy, targets.policy), targets.playing),
            "value": Term(model.support.loss(predicted.value, targets.value), targets.known, self.value_weight),
            **predicted.terms,
            **{part.name: part(params, model, stacks, predicted, targets) for part in self.extra},
        }
        depth = targets.action.shape[1]
        scale = weights[:, None] * jnp.where(jnp.arange(depth + 1) == 0, self.root_weight, 1 / max(depth, 1))

        def total(term: Term) -> jax.Array:
            steps = slice(-term.losses.shape[1], None)
            return jnp.where(term.mask[:, steps], term.losses * scale[:, steps], 0).sum(axis=1).mean()

        metrics = {f"loss/{name}": total(term) for name, term in terms.items()}
        loss = jnp.asarray(sum(term.weight * metrics[f"loss/{name}"] for name, term in terms.items()))
        value = model.support.mean(predicted.value)
        return loss, (metrics | {"loss/total": loss} | diagnostics(model, predicted, value, targets), value[:, 0])


def diagnostics(model: Model, predicted: Predictions, value: jax.Array, targets: Targets) -> dict[str, jax.Array]:
    """The model's error by depth, the value's calibration, and how far search moved from the prior."""

    def mean(values: jax.Array, mask: jax.Array) -> jax.Array:
        return jnp.where(mask, values, 0).sum(axis=0) / jnp.maximum(mask.sum(axis=0), 1)

    value_error = mean(jnp.abs(value - targets.value), targets.known)
    reward_error = mean(predicted.reward_error, targets.known[:, 1:])
    gain = model.policy.gain(*jax.tree.map(lambda x: x[:, 0], (predicted.policy, targets.policy)))
    return {
        **{f"value_error/depth_{k}": error for k, error in enumerate(value_error)},
        **{f"reward_error/depth_{k}": error for k, error in enumerate(reward_error, start=1)},
        "value/predicted": value[:, 0].mean(),
        "value/target": targets.value[:, 0].mean(),
        "search/kl_from_prior": mean(gain, targets.playing[:, 0]),
    }
