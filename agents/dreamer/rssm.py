"""The recurrent state-space model (Hafner et al. 2019)."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from .cells import Cell
from .latents import Latent
from .layers import Activation, Linear, Mlp, Style


class State(NamedTuple):
    deter: jax.Array  # h
    stoch: jax.Array  # z, flat

    @property
    def features(self) -> jax.Array:
        return jnp.concatenate([self.deter, self.stoch], -1)


class Evidence(NamedTuple):
    """All that a posterior step needs and that does not depend on the state, so that a scan need not compute it."""

    observation: jax.Array
    action: jax.Array
    is_first: jax.Array
    noise: jax.Array


class Rssm(nn.Module):
    """Actions are vectors: one-hot, or continuous and scaled to [−1, 1]."""

    cell: Cell
    latent: Latent
    hidden: int
    prior_layers: int
    style: Style
    dtype: Any

    def setup(self) -> None:
        self.posterior_in, self.posterior_norm = Linear(self.hidden, self.style), Activation(self.style)
        self.prior_in = Mlp(self.hidden, self.prior_layers, self.style)
        self.posterior_out, self.prior_out = (Linear(self.latent.num_stats, self.style) for _ in range(2))

    @nn.nowrap
    def zero_state(self, batch: int) -> State:
        return State(*(jnp.zeros((batch, size), self.dtype) for size in (self.cell.size, self.latent.size)))

    def evidence(self, embedding: jax.Array, action: jax.Array, is_first: jax.Array, noise: jax.Array) -> Evidence:
        """From each step's encoded observation and the action before it, with any leading axes."""
        action = self._embed_action(jnp.where(is_first[..., None], 0, action))
        return Evidence(self.posterior_in(embedding, leading=self.cell.size), action, is_first, noise)

    def observe_step(self, state: State, evidence: Evidence) -> tuple[State, tuple[State, jax.Array]]:
        """A step of a scan: the posterior state, and that again with its distribution's stats."""
        deter, stoch = (jnp.where(evidence.is_first[:, None], 0, part) for part in state)
        deter = self.cell(deter, stoch, evidence.action)
        hidden = self.posterior_norm(self.posterior_in.of_leading(deter) + evidence.observation)
        stats = self.posterior_out(hidden).astype(jnp.float32)
        state = State(deter, self.latent.sample(stats, evidence.noise).astype(self.dtype))
        return state, (state, stats)

    def prior(self, deter: jax.Array) -> jax.Array:
        return self.prior_out(self.prior_in(deter)).astype(jnp.float32)

    def imagine_step(self, state: State, action: jax.Array, noise: jax.Array) -> State:
        deter = self.cell(*state, self._embed_action(action))
        return State(deter, self.latent.sample(self.prior(deter), noise).astype(self.dtype))

    def __call__(self, embedding: jax.Array, action: jax.Array) -> jax.Array:
        """Touches every layer, for initialisation."""
        noise = self.latent.noise(jax.random.key(0), (len(action),))
        evidence = self.evidence(embedding, action, jnp.ones(len(action), bool), noise)
        return self.prior(self.observe_step(self.zero_state(len(action)), evidence)[0].deter)

    def _embed_action(self, action: jax.Array) -> jax.Array:
        bounded = action / jax.lax.stop_gradient(jnp.maximum(1, jnp.abs(action)))
        return self.cell.embed_action(bounded.astype(self.dtype), self.latent.size)
