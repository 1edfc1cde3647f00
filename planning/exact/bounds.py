"""One sweep, and what it proves about the distance to the exact values.

If a sweep changes every value by between m and M, and every discounted row sums to β < 1, the exact values lie
between mβ/(1 − β) and Mβ/(1 − β) above the new ones (MacQueen 1966). With unequal rows, each end takes the worse of
the smallest and the largest sum (Porteus 1971). Rounding by at most e in each value adds e/(1 − β).
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP
from .backup import expected, from_expected, greedy, is_narrow, pick

# Storing p, γ and r (which counts twice, as |r| ≤ |q| + |v|), two products and adding r. The sum is counted apart.
ROUNDINGS = 7


class Solution(NamedTuple):
    values: Any  # [S]
    policy: Any  # [S] actions
    converged: Any  # whether the tolerance was met; with no finite bound, whether a sweep changed only by rounding
    error_bound: Any  # no value is further than this from the exact one
    iterations: Any


class Sweep(NamedTuple):
    values: jax.Array
    policy: jax.Array
    error_bound: jax.Array
    change: jax.Array  # the largest change of a value
    spread: jax.Array  # the highest change less the lowest
    noise: jax.Array  # the most that rounding can have moved a value


def only_if(needed: jax.Array, compute: Callable[[], jax.Array], otherwise: jax.Array) -> jax.Array:
    """A loop of one turn or none. Under vmap, `lax.cond` would copy a shared MDP for each member of the batch."""
    return jax.lax.while_loop(lambda carry: carry[0], lambda _: (jnp.bool_(False), compute()), (needed, otherwise))[1]


def _centres(mdp: TabularMDP) -> bool:
    """Long float32 sums are taken around the values' midpoint, so that their error grows only with the spread."""
    return not is_narrow(mdp) and mdp.probabilities.dtype == jnp.float32


class Bellman(NamedTuple):
    """An MDP and a discount in one precision, with what their bounds need."""

    mdp: TabularMDP
    discount: jax.Array
    row_sums: jax.Array  # [S, A]
    least: jax.Array  # no discounted row sums to less
    most: jax.Array  # or to more
    terms: Any  # the most nonzero entries in a row
    roundings: Any = ROUNDINGS
    reward_error: Any = 0.0

    @classmethod
    def of(cls, mdp: TabularMDP, discount: Any) -> "Bellman":
        if mdp.probabilities.ndim != 3 or mdp.rewards.ndim != 2 or jnp.ndim(discount):
            raise UsageError("this solver takes one MDP and one discount. Give a batch to `solve`, or use jax.vmap.")
        dtype = jnp.promote_types(jnp.result_type(mdp.probabilities, mdp.rewards), jnp.float32)
        probabilities, discount = jnp.asarray(mdp.probabilities, dtype), jnp.asarray(discount, dtype)
        discount = jnp.where((discount >= 0) & (discount <= 1), discount, jnp.nan)
        mdp = mdp.replace(probabilities=probabilities, rewards=jnp.asarray(mdp.rewards, dtype))
        eps, width = float(jnp.finfo(dtype).eps), probabilities.shape[-1]
        if _centres(mdp):
            coarse = jnp.round(probabilities / (2 * eps)) * (2 * eps)  # these add up exactly in any order
            sums = coarse.sum(-1) + (probabilities - coarse).sum(-1)
            terms = (probabilities != 0).sum(-1).max().astype(dtype)
            roundings = summing = ROUNDINGS + 2 + terms * jnp.minimum(terms * eps, 1)
        else:
            sums = jnp.matmul(probabilities, jnp.ones(width, dtype), precision="highest")
            terms, summing = 0, ROUNDINGS + width
            roundings = ROUNDINGS + math.ceil(math.log2(width)) if is_narrow(mdp) else summing
        margin = summing * eps / 2
        least = discount * jnp.where(mdp.available, sums, jnp.inf).min() * (1 - margin)
        most = discount * jnp.where(mdp.available, sums, 0).max() * (1 + margin)
        return cls(mdp, discount, sums, least, most, terms, roundings)

    @property
    def unit(self) -> float:
        """The relative error of one rounding."""
        return float(jnp.finfo(self.discount.dtype).eps) / 2

    def start(self, values: Any) -> jax.Array:
        values = 0 if values is None else values
        return jnp.broadcast_to(jnp.asarray(values, self.discount.dtype), (self.mdp.num_states,))

    def action_values(self, values: jax.Array) -> jax.Array:
        if not _centres(self.mdp):
            return from_expected(self.mdp, expected(self.mdp, values), self.discount)
        centre = (values.max() + values.min()) / 2
        return from_expected(self.mdp, expected(self.mdp, values - centre) + centre * self.row_sums, self.discount)

    def noise(self, values: jax.Array, backed_up: jax.Array) -> jax.Array:
        size = jnp.maximum(jnp.abs(values), jnp.abs(backed_up)).max()
        summing = (self.terms + 1) * (values.max() - values.min()) / 2 if _centres(self.mdp) else 0
        return self.unit * (self.roundings * size + summing) + self.reward_error

    def sweep(self, values: jax.Array, previous_policy: jax.Array) -> Sweep:
        """Backs up every state. If the exact values are all higher or all lower, it moves to the nearest bound."""
        q = self.action_values(values)
        backed_up, best = greedy(q)
        noise, changes = self.noise(values, backed_up), backed_up - values
        low, high = changes.min(), changes.max()
        contracts = self.most < 1
        # Undiscounted, going round in a circle ties with getting on, so a tie keeps the action that earned the value.
        policy = only_if(
            ~contracts,
            lambda: jnp.where(pick(q, previous_policy)[:, 0] >= backed_up - noise, previous_policy, best),
            best,
        )
        gains = jnp.stack([self.least / (1 - self.least), self.most / (1 - self.most)])
        lower, upper = (low * gains).min(), (high * gains).max()
        shift = jnp.where(contracts, jnp.clip(0, lower, upper), 0)
        slack = noise / (1 - self.most) + noise / ROUNDINGS + 8 * self.unit * jnp.abs(shift)  # shifting rounds too
        bound = (jnp.maximum(upper - shift, shift - lower) + slack) * (1 + 8 * self.unit)
        bound = jnp.where(contracts & jnp.isfinite(bound), bound, jnp.inf)
        return Sweep(backed_up + shift, policy, bound, jnp.maximum(high, -low), high - low, noise)

    def converged(self, sweep: Sweep, tolerance: Any) -> jax.Array:
        settled = (sweep.change <= sweep.noise) & jnp.isfinite(sweep.noise)
        if tolerance is None:
            return settled
        undiscounted = self.most >= 1
        met = jnp.where(undiscounted, settled & (sweep.noise <= tolerance), sweep.error_bound <= tolerance)
        return met & jnp.isfinite(sweep.noise)
