"""Search over sampled actions (Hubert et al. 2021): each node's edges are K draws from a proposal."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .chance import ChanceModel
from .policies import mask_logits, muzero_policy
from .qtransforms import IMPOSSIBLE


class Samples(NamedTuple):
    """K actions for each of B states, drawn from β when the policy is π."""

    actions: jax.Array  # [B, K, ...]
    logits: jax.Array  # [B, K], of the search prior (β̂ / β) π: log π − log β for each draw
    repeated: jax.Array | None = None  # [B, K], draws that an earlier one stands for; None if there can be none


Proposal = Callable[[jax.Array, Any], Samples]
"""`(key, prior) -> Samples`, where `prior` is what the model gives as `prior_logits`: any `[B, ...]` array."""


class SampledPolicyOutput(NamedTuple):
    action: jax.Array  # [B, ...]
    action_weights: jax.Array  # [B, K], over the sampled actions
    search_tree: Any
    sampled_actions: jax.Array  # [B, K, ...]


def merge_repeats(actions: jax.Array, logits: jax.Array) -> Samples:
    """Gives the prior of equal draws to the first of them, so that an action has one edge."""
    flat = actions.reshape(*logits.shape, -1)
    same = (flat[:, :, None] == flat[:, None]).all(-1)
    repeated = same.argmax(-1) != jnp.arange(logits.shape[1])
    merged = jax.nn.logsumexp(jnp.where(same, logits[:, None], -jnp.inf), axis=-1)
    return Samples(actions, jnp.where(repeated, IMPOSSIBLE, merged), repeated)


def draw_categorical(key: jax.Array, logits: jax.Array, count: int, uniform: float) -> tuple[jax.Array, jax.Array]:
    """`[..., count]` indices from β = (1 − uniform) π + uniform × (each possible one alike), and log π − log β."""
    log_policy, possible = jax.nn.log_softmax(logits), logits > IMPOSSIBLE
    possible |= ~possible.any(-1, keepdims=True)  # as at the end of some games
    proposal = (1 - uniform) * jnp.exp(log_policy) + uniform * possible / possible.sum(-1, keepdims=True)
    running = jnp.cumsum(proposal, axis=-1)[..., None, :]
    # One number for each draw, where `jax.random.categorical` would take one for each action too.
    passed = running > jax.random.uniform(key, (*logits.shape[:-1], count, 1)) * running[..., -1:]
    passed &= proposal[..., None, :] > 0
    drawn = jnp.where(passed.any(-1), passed.argmax(-1), logits.argmax(-1, keepdims=True))
    return drawn, jnp.take_along_axis(log_policy, drawn, -1) - jnp.log(jnp.take_along_axis(proposal, drawn, -1))


def categorical_proposal(count: int, uniform: float = 0.0) -> Proposal:
    """Draws discrete actions from `[B, A]` logits, a share `uniform` of them at random."""
    return lambda key, logits: merge_repeats(*draw_categorical(key, logits.astype(jnp.float32), count, uniform))


def over_samples(
    key: jax.Array, root: Any, recurrent_fn: Any, invalid_actions: Any, proposal: Proposal, root_proposal: Proposal
) -> tuple[Any, Any, Samples]:
    """The root and the model of an ordinary search whose action k is a node's k-th sample, and the root's samples."""

    def acting(function: Callable[..., Any]) -> Callable[..., Any]:
        def step(params: Any, key: jax.Array, index: jax.Array, embedding: Any) -> Any:
            state, actions = embedding
            return function(params, key, actions[jnp.arange(len(index)), index], state)

        return step

    def sampling(function: Callable[..., Any], prior: str) -> Callable[..., Any]:
        def step(params: Any, key: jax.Array, index: jax.Array, embedding: Any) -> Any:
            model_key, sample_key = jax.random.split(key)
            output, state = function(params, model_key, index, embedding)
            samples = proposal(sample_key, getattr(output, prior))
            return output.replace(**{prior: samples.logits}), (state, samples.actions)

        return step

    if isinstance(recurrent_fn, ChanceModel):
        model = ChanceModel(acting(recurrent_fn.decision_fn), sampling(recurrent_fn.chance_fn, "action_logits"))
    else:
        model = sampling(acting(recurrent_fn), "prior_logits")
    prior = root.prior_logits
    samples = root_proposal(
        key, prior if invalid_actions is None else mask_logits(prior.astype(float), invalid_actions)
    )
    return root.replace(prior_logits=samples.logits, embedding=(root.embedding, samples.actions)), model, samples


def sampled_muzero_policy(
    params: Any,
    rng_key: jax.Array,
    root: Any,
    recurrent_fn: Any,
    num_simulations: int,
    invalid_actions: Any = None,
    *,
    proposal: Proposal = categorical_proposal(20),
    root_proposal: Proposal | None = None,
    policy: Callable[..., Any] = muzero_policy,
    **options: Any,
) -> SampledPolicyOutput:
    """Sampled MuZero's search, for continuous or very many actions. Other arguments are `muzero_policy`'s.

    Args:
        recurrent_fn: is given the sampled actions themselves. It may be a `ChanceModel`.
        invalid_actions: `[B, A]`, for discrete actions. They are never sampled.
        proposal: draws each node's K actions. The default takes 20 from logits over discrete actions.
        root_proposal: draws the root's K, if they should explore more.
        policy: `muzero_policy` or `gumbel_muzero_policy`, which is given `options`.
    """
    sample_key, search_key = jax.random.split(rng_key)
    proposals = proposal, root_proposal or proposal
    root, model, samples = over_samples(sample_key, root, recurrent_fn, invalid_actions, *proposals)
    output = policy(params, search_key, root, model, num_simulations, samples.repeated, **options)
    action = samples.actions[jnp.arange(len(output.action)), output.action]
    return SampledPolicyOutput(action, output.action_weights, output.search_tree, samples.actions)
