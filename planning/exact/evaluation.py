"""The values of one policy: a few sweeps towards them, or a linear solve."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.sparse.linalg import bicgstab

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP
from .backup import expected, follow
from .bounds import Bellman, Sweep, only_if

ENOUGH = 0.03  # a policy that is about to change is evaluated only until the changes have shrunk this far
DIRECT_STATES, DIRECT_DENSE_STATES = 512, 4096
KRYLOV_STEPS = 100
MAX_DENSE_STATES = 2**14


def sweep_chain(bellman: Bellman, sweep: Sweep, sweeps: Any) -> jax.Array:
    """Up to `sweeps` backups of the sweep's policy."""
    chain = follow(bellman.mdp, sweep.policy)

    def back_up(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        count, values, _ = carry
        new = (chain.rewards + bellman.discount * expected(chain, values))[:, 0]
        return count + 1, new, jnp.ptp(new - values)

    def unfinished(carry: tuple[Any, ...]) -> jax.Array:
        return (carry[0] < sweeps) & (carry[2] > ENOUGH * sweep.spread)

    return jax.lax.while_loop(unfinished, back_up, (0, sweep.values, sweep.spread))[1]


def solve_chain(bellman: Bellman, sweep: Sweep) -> jax.Array:
    """The values of the sweep's policy, as a correction to the sweep's, so that repeating it refines them."""
    chain = follow(bellman.mdp, sweep.policy)

    def apply(values: jax.Array) -> jax.Array:
        return values - bellman.discount * expected(chain, values)[:, 0]

    residual = chain.rewards[:, 0] - apply(sweep.values)
    if chain.num_states <= (DIRECT_DENSE_STATES if chain.next_states is None else DIRECT_STATES):
        return sweep.values + _solve_dense(chain, residual, bellman.discount)
    correction = bicgstab(apply, residual, tol=1e-6, maxiter=KRYLOV_STEPS)[0]
    helps = jnp.abs(residual - apply(correction)).max() < jnp.abs(residual).max() / 2
    # BiCGSTAB breaks down on long one-way chains, where sweeps do well.
    return only_if(~helps, lambda: sweep_chain(bellman, sweep, 2 * KRYLOV_STEPS), sweep.values + correction)


def accumulate(mdp: TabularMDP, policy: Any, cumulants: Any, continuation: Any) -> jax.Array:
    """Solves x(s) = c(s) + Σ p(s' | s, policy) γ(s') x(s') directly, for several cumulants at once.

    `cumulants` are `[S]` or `[S, D]`, expected for the step from each state. `continuation` is one number or `[S]`.
    """
    return _solve_dense(follow(mdp, policy), jnp.asarray(cumulants), continuation)


def _solve_dense(chain: TabularMDP, cumulants: jax.Array, continuation: Any) -> jax.Array:
    if chain.num_states > MAX_DENSE_STATES:
        raise UsageError(f"a direct solve takes at most {MAX_DENSE_STATES:,} states, not {chain.num_states:,}.")
    transitions = chain.dense()[:, 0] * continuation
    return jnp.linalg.solve(jnp.eye(chain.num_states, dtype=transitions.dtype) - transitions, cumulants)
