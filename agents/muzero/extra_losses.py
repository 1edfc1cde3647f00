"""EfficientZero's additions to the loss."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from ..networks.residual import normalise
from ..replay.history import Stack
from .model import LearnedModel, Model, Predictions, Term, at_every_step
from .targets import Targets


class Mlp(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = x.reshape(len(x), -1)
        for width in self.widths[:-1]:
            x = normalise(nn.Dense(width, dtype=x.dtype)(x))
        return nn.Dense(self.widths[-1], dtype=x.dtype)(x)


@dataclasses.dataclass(frozen=True)
class Consistency:
    """−cos(predictor(projector(predicted state)), sg projector(the real observation's state)), at each later step."""

    weight: float
    width: int
    name = "consistency"
    reads_future = True

    @property
    def _modules(self) -> dict[str, nn.Module]:
        return {"projector": Mlp((self.width,) * 3), "predictor": Mlp((max(1, self.width // 2), self.width))}

    def init(self, key: jax.Array, state: jax.Array) -> Any:
        inputs = zip(self._modules.items(), jax.random.split(key), (state, jnp.zeros((1, self.width))), strict=True)
        return {name: module.init(key, x)["params"] for (name, module), key, x in inputs}

    def __call__(
        self, params: Any, model: LearnedModel, stacks: Stack, predicted: Predictions, targets: Targets
    ) -> Term:
        project, predict = (module.bind({"params": params[self.name][name]}) for name, module in self._modules.items())

        def distance(state: jax.Array, stack: Stack) -> jax.Array:
            real = jax.lax.stop_gradient(project(model.bind(params).represent(stack)))
            return -optax.cosine_similarity(predict(project(state)).astype(float), real.astype(float), epsilon=1e-5)

        later = jax.tree.map(lambda x: x[:, 1:], (predicted.states, stacks))
        observed = jnp.roll(targets.playing, 1, axis=1)  # a step is real if the one before it was played
        return Term(at_every_step(distance, *later), observed, self.weight)


@dataclasses.dataclass(frozen=True)
class EntropyBonus:
    weight: float
    name = "negative_entropy"
    reads_future = False

    def init(self, key: jax.Array, state: jax.Array) -> Any:
        return {}

    def __call__(self, params: Any, model: Model, stacks: Stack, predicted: Predictions, targets: Targets) -> Term:
        return Term(-model.policy.entropy(predicted.policy), targets.playing, self.weight)
