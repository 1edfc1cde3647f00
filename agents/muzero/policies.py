"""The policy parts: what the policy head's outputs mean, how search draws from them, and how they are fitted."""

import dataclasses
import math
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax

from ...planning.search.sampling import Proposal, Samples, categorical_proposal, draw_categorical, merge_repeats
from ..networks.actions import Actions, ContinuousActions, DiscreteActions


class Improved(NamedTuple):
    """The policy target of a search over K sampled actions."""

    actions: jax.Array  # [..., K, *action]
    weights: jax.Array  # [..., K]
    prior: jax.Array  # [..., K], the logits that the search began with


class Policy(Protocol):
    @property
    def actions(self) -> Actions: ...

    @property
    def outputs(self) -> int: ...

    def loss(self, outputs: jax.Array, target: Any) -> jax.Array:
        """The cross-entropy from search's policy, for any leading axes."""
        ...

    def entropy(self, outputs: jax.Array) -> jax.Array: ...

    def gain(self, outputs: jax.Array, target: Any) -> jax.Array:
        """The KL divergence of search's policy from its prior."""
        ...


@dataclasses.dataclass(frozen=True)
class Categorical:
    """Logits of discrete actions, all of which are searched. The target is `[..., A]` probabilities."""

    actions: DiscreteActions

    @property
    def outputs(self) -> int:
        return self.actions.size

    def loss(self, outputs: jax.Array, target: Any) -> jax.Array:
        return optax.softmax_cross_entropy(outputs, target)

    def entropy(self, outputs: jax.Array) -> jax.Array:
        return _entropy(outputs)

    def gain(self, outputs: jax.Array, target: Any) -> jax.Array:
        return optax.kl_divergence(jax.nn.log_softmax(outputs), target)


class SampledPolicy:
    """A policy that search draws actions from, and that is fitted to an `Improved`."""

    def log_probability(self, outputs: jax.Array, actions: jax.Array) -> jax.Array:
        """`[..., K]`, for `[..., outputs]` and `[..., K, *action]`."""
        raise NotImplementedError

    def proposal(self, count: int, explore: float) -> Proposal:
        """Draws `count` actions, a share `explore` of them from something wider than the policy."""
        raise NotImplementedError

    def loss(self, outputs: jax.Array, target: Improved) -> jax.Array:
        return -(target.weights * self.log_probability(outputs, target.actions)).sum(-1)

    def gain(self, outputs: jax.Array, target: Improved) -> jax.Array:
        return optax.kl_divergence(jax.nn.log_softmax(target.prior), target.weights)


@dataclasses.dataclass(frozen=True)
class SampledCategorical(SampledPolicy, Categorical):
    """Logits of discrete actions that are too many to search."""

    def log_probability(self, outputs: jax.Array, actions: jax.Array) -> jax.Array:
        return jnp.take_along_axis(jax.nn.log_softmax(outputs), actions, -1)

    def proposal(self, count: int, explore: float) -> Proposal:
        return categorical_proposal(count, explore)


@dataclasses.dataclass(frozen=True)
class Binned(SampledPolicy):
    """Sampled MuZero's: each dimension of a continuous action is one of `bins` evenly spaced values."""

    actions: ContinuousActions
    bins: int

    @property
    def outputs(self) -> int:
        return self.actions.size * self.bins

    def log_probability(self, outputs: jax.Array, actions: jax.Array) -> jax.Array:
        index = jnp.round((self.actions.encode(actions) + 1) / 2 * (self.bins - 1)).astype(jnp.int32)
        return jnp.take_along_axis(jax.nn.log_softmax(self._logits(outputs)), index.swapaxes(-1, -2), -1).sum(-2)

    def entropy(self, outputs: jax.Array) -> jax.Array:
        return _entropy(self._logits(outputs)).sum(-1)

    def proposal(self, count: int, explore: float) -> Proposal:
        def propose(key: jax.Array, outputs: jax.Array) -> Samples:
            # Spread over the dimensions, so that about `explore` of the actions stray in one.
            index, correction = draw_categorical(key, self._logits(outputs), count, explore / self.actions.size)
            return merge_repeats(self.actions.decode(2 * index.swapaxes(1, 2) / (self.bins - 1) - 1), correction.sum(1))

        return propose

    def _logits(self, outputs: jax.Array) -> jax.Array:
        return outputs.reshape(*outputs.shape[:-1], self.actions.size, self.bins)


@dataclasses.dataclass(frozen=True)
class SquashedNormal(SampledPolicy):
    """EfficientZero V2's: tanh of a Normal. Exploring draws have three times its standard deviation."""

    actions: ContinuousActions
    least_std: float = 0.1
    most_std: float = 2.0
    reach: float = 4.0  # draws are clipped here before the tanh, which float32 can still invert

    @property
    def outputs(self) -> int:
        return 2 * self.actions.size

    def log_probability(self, outputs: jax.Array, actions: jax.Array) -> jax.Array:
        """Before the tanh, whose Jacobian no parameter changes."""
        edge = math.tanh(self.reach)
        drawn = jnp.arctanh(jnp.clip(self.actions.encode(actions), -edge, edge))
        return jax.scipy.stats.norm.logpdf(drawn, *self._normal(outputs)).sum(-1)

    def entropy(self, outputs: jax.Array) -> jax.Array:
        return jnp.log(self._normal(outputs)[1] * math.sqrt(2 * math.pi * math.e)).sum((-1, -2))

    def proposal(self, count: int, explore: float) -> Proposal:
        wide = round(explore * count)
        scale = jnp.where(jnp.arange(count) < wide, 3, 1)[:, None]

        def propose(key: jax.Array, outputs: jax.Array) -> Samples:
            mean, std = self._normal(outputs)
            noise = scale * jax.random.normal(key, (len(outputs), count, self.actions.size))
            actions = self.actions.decode(jnp.tanh(jnp.clip(mean + std * noise, -self.reach, self.reach)))
            # Every draw starts level: in many dimensions, correcting by π / β would erase the wide ones.
            return Samples(actions, jnp.zeros(noise.shape[:2]))

        return propose

    def _normal(self, outputs: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The mean and the standard deviation, `[..., 1, D]`."""
        mean, spread = jnp.split(outputs[..., None, :], 2, axis=-1)
        limit = self.reach / 2
        mean = limit * jnp.tanh(mean / limit)
        return mean, self.least_std + (self.most_std - self.least_std) * jax.nn.sigmoid(spread)


def _entropy(logits: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy(logits, jax.nn.softmax(logits))
