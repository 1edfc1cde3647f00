"""The Bellman backup, which every solver shares, on primitive actions and option models alike."""

from typing import Any

import jax
import jax.numpy as jnp

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP

NARROW = 16  # axes up to this long are unrolled: XLA's reductions over a short last axis are slow on a CPU


def is_narrow(mdp: TabularMDP) -> bool:
    return mdp.probabilities.shape[-1] <= NARROW


def expected(mdp: TabularMDP, values: Any) -> jax.Array:
    """`[S, A]`: Σ p(s' | s, a) v(s'), for `[S]` values."""
    values, probabilities = jnp.asarray(values), jnp.asarray(mdp.probabilities)

    if mdp.next_states is None and not is_narrow(mdp):
        return jnp.matmul(probabilities, values, precision="highest")
    if mdp.next_states is not None:
        values = values.at[mdp.next_states].get(mode="promise_in_bounds", wrap_negative_indices=False)
    terms = probabilities * values
    return _pairwise_sum([terms[..., k] for k in range(terms.shape[-1])]) if is_narrow(mdp) else terms.sum(-1)


def _pairwise_sum(terms: list[jax.Array]) -> jax.Array:
    half = len(terms) // 2
    return _pairwise_sum(terms[:half]) + _pairwise_sum(terms[half:]) if half else terms[0]


def action_values(mdp: TabularMDP, values: Any, discount: Any) -> jax.Array:
    """`[S, A]`: q(s, a) = r(s, a) + γ Σ p(s' | s, a) v(s'), or −∞ where the action is unavailable."""
    return from_expected(mdp, expected(mdp, values), discount)


def from_expected(mdp: TabularMDP, following: jax.Array, discount: Any) -> jax.Array:
    return jnp.where(mdp.available, mdp.rewards + discount * following, -jnp.inf)


def greedy(q: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The `[S]` highest of `[S, A]` action values, and the first action that has it."""
    if q.shape[-1] > NARROW:
        return q.max(-1), q.argmax(-1).astype(jnp.int32)
    best, policy = q[..., 0], jnp.zeros(q.shape[:-1], jnp.int32)
    for action in range(1, q.shape[-1]):
        best, policy = jnp.maximum(best, q[..., action]), jnp.where(q[..., action] > best, action, policy)
    return best, policy


def pick(table: Any, actions: jax.Array) -> jax.Array:
    """`[S, 1, ...]`: each state's entry for its action, from an `[S, A, ...]` table."""
    rows = jnp.asarray(table).reshape(-1, *table.shape[2:])
    chosen = jnp.arange(len(table), dtype=jnp.int32) * table.shape[1] + actions
    return rows.at[chosen].get(mode="promise_in_bounds", wrap_negative_indices=False)[:, None]


def follow(mdp: TabularMDP, policy: Any) -> TabularMDP:
    """The MDP whose one action is to follow a policy of `[S]` actions or `[S, A]` probabilities."""
    policy = jnp.asarray(policy)
    if policy.shape == (mdp.num_states,) and policy.dtype.kind in "iu":
        chain = jax.tree.map(lambda table: pick(table, policy), mdp.replace(terminal=None))
        exists = (policy >= 0) & (policy < mdp.num_actions)
        return chain.replace(terminal=mdp.terminal, available=chain.available & exists[:, None])
    if policy.shape != (mdp.num_states, mdp.num_actions):
        wanted = f"{mdp.num_states} whole-number actions or [{mdp.num_states}, {mdp.num_actions}] probabilities"
        raise UsageError(f"a policy must be {wanted}, not {policy.dtype} of shape {list(policy.shape)}.")
    weighted, rows = policy[..., None] * mdp.probabilities, (mdp.num_states, 1, -1)
    return TabularMDP(
        None if mdp.next_states is None else jnp.reshape(mdp.next_states, rows),
        weighted.sum(1, keepdims=True) if mdp.next_states is None else weighted.reshape(rows),
        (policy * mdp.rewards).sum(1, keepdims=True),
        ((policy == 0) | mdp.available).all(1, keepdims=True),
        mdp.terminal,
        None if mdp.ending is None else (policy * mdp.ending).sum(1, keepdims=True),
    )
