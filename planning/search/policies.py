"""Search policies with the arguments and results of mctx's, on either engine."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import mctx

from ..vmapped import least
from . import engines, halving, loop_free
from .chance import ChanceModel, with_chance_nodes
from .engines import Engine
from .loop_free import Problem, Rules
from .qtransforms import QTransform, reach_of
from .types import GumbelMuZeroExtraData, PolicyOutput


def muzero_policy(
    params: Any,
    rng_key: jax.Array,
    root: Any,
    recurrent_fn: Callable[..., Any] | ChanceModel,
    num_simulations: int,
    invalid_actions: Any = None,
    max_depth: int | None = None,
    loop_fn: Callable[..., Any] = jax.lax.fori_loop,
    *,
    qtransform: QTransform = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: Any = 0.25,
    dirichlet_alpha: Any = 0.3,
    pb_c_init: Any = 1.25,
    pb_c_base: Any = 19652,
    temperature: Any = 1.0,
    engine: Engine = "auto",
    valid_noise: bool = False,
) -> Any:
    """MuZero's PUCT search (Schrittwieser et al. 2020): a replacement for `mctx.muzero_policy`.

    Args:
        params: passed on to `recurrent_fn`.
        rng_key: consumed.
        root: an `mctx.RootFnOutput` of `[B, A]` logits, `[B]` values and any pytree of `[B, ...]` embeddings.
        recurrent_fn: `(params, key, action, embedding) -> (mctx.RecurrentFnOutput, embedding)`, or a `ChanceModel`.
        num_simulations: leaves evaluated per root.
        invalid_actions: `[B, A]`, 1 where an action is not allowed at the root.
        max_depth: the most edges between the root and a leaf. The loop-free engine needs it static.
        loop_fn: runs the simulations, with the signature of `jax.lax.fori_loop`.
        qtransform: maps a node's Q values to [0, 1]. The paper's is `qtransform_by_tree_min_max`.
        dirichlet_fraction: the share of Dirichlet noise in the root's prior.
        dirichlet_alpha: the concentration of that noise.
        pb_c_init: c₁ of the PUCT formula.
        pb_c_base: c₂ of the PUCT formula.
        temperature: the action is drawn in proportion to visits^(1 / temperature).
        engine: `"mctx"`, `"loop_free"`, or `"auto"` for the faster one on this backend.
        valid_noise: mix the noise among the valid actions, as the papers do. mctx mixes among all and masks
            afterwards, which leaves almost none where few are valid.

    Returns:
        An `mctx.PolicyOutput`: the `[B]` action, the `[B, A]` visit distribution and the search tree.
    """
    action_key, noise_key, search_key = jax.random.split(rng_key, 3)
    root = engines.in_float32(root)
    among = invalid_actions if valid_noise else None
    prior = jax.nn.softmax(mask_logits(root.prior_logits, among))
    if not (isinstance(dirichlet_fraction, int | float) and dirichlet_fraction == 0):
        # A Dirichlet is the softmax of log-gammas.
        noise = jax.nn.softmax(mask_logits(jax.random.loggamma(noise_key, dirichlet_alpha, prior.shape), among))
        prior = (1 - dirichlet_fraction) * prior + dirichlet_fraction * noise
    root = root.replace(prior_logits=mask_logits(_safe_log(prior), invalid_actions))

    puct = functools.partial(
        mctx.muzero_action_selection, pb_c_init=pb_c_init, pb_c_base=pb_c_base, qtransform=qtransform
    )
    rules = Rules(interior=puct, root=None, reach=reach_of(qtransform))
    arguments = num_simulations, invalid_actions, max_depth, loop_fn
    problem = _pose(params, search_key, root, recurrent_fn, rules, *arguments)
    engines.check(problem, engine)
    tree = engines.run(problem, engine)

    weights = tree.summary().visit_probs[:, : prior.shape[-1]]  # chance nodes may widen the tree
    logits = mask_logits(_safe_log(weights), problem.invalid_actions[:, : prior.shape[-1]])
    logits = logits / jnp.maximum(temperature, jnp.finfo(logits.dtype).tiny)
    action = jax.random.categorical(action_key, logits)
    return PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def gumbel_muzero_policy(
    params: Any,
    rng_key: jax.Array,
    root: Any,
    recurrent_fn: Callable[..., Any] | ChanceModel,
    num_simulations: int,
    invalid_actions: Any = None,
    max_depth: int | None = None,
    loop_fn: Callable[..., Any] = jax.lax.fori_loop,
    *,
    qtransform: QTransform = mctx.qtransform_completed_by_mix_value,
    max_num_considered_actions: int = 16,
    gumbel_scale: Any = 1.0,
    engine: Engine = "auto",
    batch_rounds: bool = False,
) -> Any:
    """Full Gumbel MuZero search (Danihelka et al. 2022): a replacement for `mctx.gumbel_muzero_policy`.

    The arguments that `muzero_policy` also has mean the same here.

    Args:
        qtransform: σ of the paper, which also completes the Q values of unvisited actions.
        max_num_considered_actions: root actions sampled without replacement.
        gumbel_scale: the scale of the root's noise. 0 makes the search deterministic.
        batch_rounds: evaluate each round of sequential halving with one call of `recurrent_fn`, on a batch
            of several leaves per root. Survivors are then ranked once a round, as in the paper, where mctx
            ranks them after every simulation. When some root has fewer valid actions than the first round
            visits, the batch is searched one leaf at a time, so that every root gets all its simulations.

    Returns:
        An `mctx.PolicyOutput`: the `[B]` action, the `[B, A]` improved policy and the search tree.
    """
    if batch_rounds and engine == "mctx":
        raise ValueError('batch_rounds needs the loop-free engine: pass engine="auto" or "loop_free"')
    if max_num_considered_actions < 1:
        raise ValueError(f"max_num_considered_actions must be at least 1, not {max_num_considered_actions}")
    search_key, noise_key = jax.random.split(rng_key)
    root = engines.in_float32(root)
    logits = mask_logits(root.prior_logits, invalid_actions)
    gumbel = gumbel_scale * jax.random.gumbel(noise_key, logits.shape, logits.dtype)

    rules = Rules(
        interior=functools.partial(mctx.gumbel_muzero_interior_action_selection, qtransform=qtransform),
        root=functools.partial(
            mctx.gumbel_muzero_root_action_selection,
            num_simulations=num_simulations,
            max_num_considered_actions=max_num_considered_actions,
            qtransform=qtransform,
        ),
        reach=reach_of(qtransform),
    )
    arguments = num_simulations, invalid_actions, max_depth, loop_fn
    root, extra_data = root.replace(prior_logits=logits), GumbelMuZeroExtraData(root_gumbel=gumbel)
    problem = _pose(params, search_key, root, recurrent_fn, rules, *arguments, extra_data)
    engines.check(problem, engine)

    survivors = functools.partial(halving.best_survivors, qtransform=qtransform)
    considered = min(max_num_considered_actions, logits.shape[-1])
    one_at_a_time = functools.partial(engines.run, problem, engine)
    widths = halving.round_widths(considered, num_simulations)
    in_rounds = functools.partial(loop_free.search_in_rounds, problem, widths, survivors)
    if not batch_rounds:
        tree = one_at_a_time()
    elif invalid_actions is None:
        tree = in_rounds()
    else:
        enough = jnp.all(jnp.sum(problem.invalid_actions == 0, axis=-1) >= considered)
        tree = jax.lax.cond(least(enough), in_rounds, one_at_a_time)

    action = jax.vmap(lambda one: survivors(one, one.children_visits[0].max(), 1)[0])(tree)
    completed_q = jax.vmap(qtransform, (0, None))(tree, 0)[:, : logits.shape[-1]]
    weights = jax.nn.softmax(mask_logits(logits + completed_q, invalid_actions))
    return PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def stochastic_muzero_policy(
    params: Any,
    rng_key: jax.Array,
    root: Any,
    decision_recurrent_fn: Callable[..., Any],
    chance_recurrent_fn: Callable[..., Any],
    num_simulations: int,
    *arguments: Any,
    policy: Callable[..., Any] = muzero_policy,
    **options: Any,
) -> Any:
    """Stochastic MuZero's search (Antonoglou et al. 2022): a replacement for `mctx.stochastic_muzero_policy`.

    `policy` searches the decision nodes, and is given the remaining arguments: `muzero_policy`,
    `gumbel_muzero_policy` or `sampled_muzero_policy`. Neither function ever sees an index out of range.
    A step takes two levels of the tree, which keeps its chance nodes' edges.
    """
    model = ChanceModel(decision_recurrent_fn, chance_recurrent_fn)
    return policy(params, rng_key, root, model, num_simulations, *arguments, **options)


def _pose(
    params: Any,
    key: jax.Array,
    root: Any,
    recurrent_fn: Callable[..., Any] | ChanceModel,
    rules: Rules,
    num_simulations: int,
    invalid_actions: Any,
    max_depth: int | None,
    loop_fn: Callable[..., Any],
    extra_data: Any = None,
) -> Problem:
    chex.assert_rank(root.prior_logits, 2)
    chex.assert_shape(root.value, root.prior_logits.shape[:1])

    def model(*arguments: Any) -> Any:
        output, embedding = problem.recurrent_fn(*arguments)
        return engines.in_float32(output), embedding

    invalid = jnp.zeros_like(root.prior_logits) if invalid_actions is None else jnp.asarray(invalid_actions)
    problem = Problem(params, key, root, recurrent_fn, rules, num_simulations, max_depth, invalid, extra_data, loop_fn)
    if isinstance(recurrent_fn, ChanceModel):
        problem = with_chance_nodes(problem, recurrent_fn)
    return dataclasses.replace(problem, recurrent_fn=model)


def mask_logits(logits: jax.Array, invalid_actions: Any) -> jax.Array:
    """Logits that give invalid actions no mass, and stay finite so that a softmax is never NaN."""
    if invalid_actions is None:
        return logits
    chex.assert_equal_shape([logits, invalid_actions])
    return jnp.where(invalid_actions, jnp.finfo(logits.dtype).min, logits - logits.max(-1, keepdims=True))


def _safe_log(probabilities: jax.Array) -> jax.Array:
    return jnp.log(jnp.maximum(probabilities, jnp.finfo(probabilities.dtype).tiny))
