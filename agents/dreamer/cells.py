"""The recurrent cores: h' from h, z and an action that was embedded beforehand."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from .layers import BLOCKS, Activation, BlockLinear, Linear, Mlp, Style


def gated_update(deter: jax.Array, gates: jax.Array) -> jax.Array:
    """h' = g·tanh(σ(r)·n) + (1 − g)·h with g = σ(u − 1), from the thirds r, n and u of `gates`."""
    reset, candidate, update = jnp.split(gates, 3, axis=-1)
    update = nn.sigmoid(update - 1)
    return update * jnp.tanh(nn.sigmoid(reset) * candidate) + (1 - update) * deter


class BlockGru(nn.Module):
    """DreamerV3's core. Each block sees its own slice of h and the embeddings of h, z and the action."""

    size: int
    hidden: int
    style: Style

    def setup(self) -> None:
        self.from_deter, self.from_stoch, self.from_action = (Mlp(self.hidden, 1, self.style) for _ in range(3))
        self.mix, self.mix_norm = BlockLinear(self.size, self.style), Activation(self.style)
        self.gates = BlockLinear(3 * self.size, self.style)

    def embed_action(self, action: jax.Array, stoch_size: int) -> jax.Array:
        return self.from_action(action)

    def __call__(self, deter: jax.Array, stoch: jax.Array, action: jax.Array) -> jax.Array:
        slices = deter.reshape(len(deter), BLOCKS, -1)
        shared = jnp.concatenate([self.from_deter(deter), self.from_stoch(stoch), action], -1)
        x = self.mix(jnp.concatenate([slices, jnp.repeat(shared[:, None], BLOCKS, axis=1)], -1))
        x = self.mix_norm(x.reshape(deter.shape)).reshape(slices.shape)
        return gated_update(slices, self.gates(x)).reshape(deter.shape)


class DenseCore(nn.Module):
    """What the earlier cores share: one hidden layer on z and the action, ahead of a GRU."""

    size: int
    hidden: int
    style: Style

    def setup(self) -> None:
        self.inputs, self.activation = Linear(self.hidden, self.style), Activation(self.style)

    def embed_action(self, action: jax.Array, stoch_size: int) -> jax.Array:
        return self.inputs(action, leading=stoch_size)

    def hidden_layer(self, stoch: jax.Array, action: jax.Array) -> jax.Array:
        return self.activation(self.inputs.of_leading(stoch) + action)


class NormalisedGru(DenseCore):
    """DreamerV2's core: layer normalisation over all the gates."""

    @nn.compact
    def __call__(self, deter: jax.Array, stoch: jax.Array, action: jax.Array) -> jax.Array:
        gates = Linear(3 * self.size, self.style)(jnp.concatenate([self.hidden_layer(stoch, action), deter], -1))
        return gated_update(deter, nn.LayerNorm(1e-3, dtype=deter.dtype)(gates))


class Gru(DenseCore):
    """The standard GRU of PlaNet and the first Dreamer."""

    @nn.compact
    def __call__(self, deter: jax.Array, stoch: jax.Array, action: jax.Array) -> jax.Array:
        new = jnp.split(Linear(3 * self.size, self.style)(self.hidden_layer(stoch, action)), 3, axis=-1)
        old = jnp.split(Linear(3 * self.size, self.style)(deter), 3, axis=-1)
        reset, keep = nn.sigmoid(new[0] + old[0]), nn.sigmoid(new[1] + old[1])
        return keep * deter + (1 - keep) * jnp.tanh(new[2] + reset * old[2])


Cell = BlockGru | NormalisedGru | Gru
