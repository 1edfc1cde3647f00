"""How a head gives a value or a reward."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
import rlax


@dataclasses.dataclass(frozen=True)
class Support:
    """Two-hot over −limit…limit, after h(x) = sign(x)(√(|x| + 1) − 1) + x/1000. A limit of 300 holds ±58,705."""

    limit: int

    @property
    def size(self) -> int:
        return 2 * self.limit + 1

    def loss(self, logits: jax.Array, target: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy(logits, self._pair().apply(target))

    def mean(self, logits: jax.Array) -> jax.Array:
        """h⁻¹ of the mean bin, for `[..., size]` float32 logits with at least one batch axis."""
        return self._pair().apply_inv(jax.nn.softmax(logits))

    def _pair(self) -> rlax.TxPair:
        return rlax.muzero_pair(-self.limit, self.limit, self.size, rlax.SIGNED_HYPERBOLIC_PAIR)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """For games that pay from −1 to 1: one tanh, with a squared error."""

    size = 1

    def loss(self, logits: jax.Array, target: jax.Array) -> jax.Array:
        return (self.mean(logits) - target) ** 2

    def mean(self, logits: jax.Array) -> jax.Array:
        return jnp.tanh(logits[..., 0])


Scalar = Support | Outcome
