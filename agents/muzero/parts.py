"""Parts from settings. Each refuses an environment that it cannot serve, and names an agent that can."""

import dataclasses
from typing import Any

import optax

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ...envs.revealed import Revealed
from ...planning.search.qtransforms import QTransform, qtransform_by_tree_min_max
from ..networks.actions import DiscreteActions, actions_of, discrete_actions_of
from ..networks.inputs import is_image, senses
from ..networks.precision import compute_dtype
from ..networks.residual import Head
from .model import LearnedModel
from .network import CodeDynamics, Dynamics, Network, Representation
from .policies import Binned, Categorical, Policy, SampledCategorical, SampledPolicy, SquashedNormal
from .rewards import ValuePrefix
from .search import Gumbel, Puct, Sampled, Search
from .settings import (
    EitherSettings,
    FamilySettings,
    GumbelSettings,
    MuZeroSettings,
    SampledSettings,
    StochasticSettings,
)
from .stochastic_model import ChanceEncoder, ChanceNetwork, StochasticModel
from .support import Outcome, Scalar, Support
from .true_model import Judge, TrueModel

CONTINUOUS_SAMPLES = 16


def all_actions(specs: Specs, instead: str = "sampled_muzero") -> Categorical:
    return Categorical(discrete_actions_of(specs, instead))


def all_or_sampled_actions(specs: Specs, settings: SampledSettings) -> Policy:
    actions = actions_of(specs)
    if isinstance(actions, DiscreteActions):
        return Categorical(actions) if settings.samples is None else SampledCategorical(actions)
    if settings.action_history:
        raise UsageError("action_history must be 0 with continuous actions.")
    return SquashedNormal(actions) if settings.action_bins is None else Binned(actions, settings.action_bins)


def puct(settings: MuZeroSettings, qtransform: QTransform = qtransform_by_tree_min_max) -> Puct:
    noise = settings.dirichlet_alpha, settings.dirichlet_fraction
    schedule = settings.temperatures, settings.temperature_updates
    return Puct(settings.simulations, *noise, *schedule, settings.engine, qtransform)


def gumbel(settings: GumbelSettings) -> Gumbel:
    return Gumbel(
        settings.simulations, settings.considered_actions, settings.value_scale, settings.batch_rounds, settings.engine
    )


def puct_or_gumbel(settings: EitherSettings, qtransform: QTransform = qtransform_by_tree_min_max) -> Search:
    return puct(settings, qtransform) if settings.search == "puct" else gumbel(settings)


def search_for(policy: Policy, settings: SampledSettings) -> Search:
    search = puct_or_gumbel(settings)
    if not isinstance(policy, SampledPolicy):
        return search
    return Sampled(search, policy, settings.samples or CONTINUOUS_SAMPLES, settings.wide_samples)


def scalar(settings: FamilySettings) -> Scalar:
    return Outcome() if settings.support is None else Support(settings.support)


def representation(specs: Specs, settings: Any, policy: Policy) -> Representation:
    inputs = senses(specs.observation)
    sizes = {spec.shape[:2] for spec in inputs.values() if is_image(spec)}
    spatial = bool(sizes) if settings.network == "auto" else settings.network == "conv"
    if spatial and len(sizes) != 1:
        raise UsageError(f"the conv network needs images of one size, not {sorted(sizes)}. Try --agent.network mlp.")
    shape = settings.width, settings.blocks, settings.downsample_blocks
    return Representation(inputs, policy.actions.size, spatial, *shape, compute_dtype(settings.precision))


def learned_model(specs: Specs, settings: FamilySettings, policy: Policy | None = None) -> LearnedModel:
    """Residual networks sized by `settings`. By default every discrete action is searched."""
    policy, support, hidden = policy or all_actions(specs), scalar(settings), settings.head_width
    if not specs.turns_alternate:
        raise UsageError("a learned model needs players who move in turn, as in pgx/connect_four. Try alphazero.")
    heads = Head(hidden, policy.outputs), Head(hidden, support.size), Head(hidden, support.size)
    network = Network(representation(specs, settings, policy), Dynamics(policy.actions, settings.blocks), *heads)
    return LearnedModel(network, policy, support, settings.discount, 1 + specs.has_two_players)


def with_value_prefix(model: LearnedModel, width: int, horizon: int | None) -> LearnedModel:
    if horizon is None:
        return model
    if model.players == 2 and horizon > 1:
        raise UsageError("a value prefix would add up both players' rewards. Set --agent.prefix_horizon none.")
    return dataclasses.replace(model, network=model.network.clone(rewards=ValuePrefix(width, horizon)))


def with_chance(model: LearnedModel, settings: StochasticSettings) -> StochasticModel:
    plain, hidden = model.network, settings.head_width
    network = ChanceNetwork(
        *(plain.representation, plain.dynamics, plain.policy_head, plain.value_head, plain.reward_head, plain.rewards),
        encoder=ChanceEncoder(plain.representation.clone(), settings.codes),
        chance_dynamics=CodeDynamics(settings.blocks),
        chance_head=Head(hidden, settings.codes),
        afterstate_value_head=Head(hidden, model.support.size),
    )
    own = settings.codes, settings.commitment_weight, settings.value_weight
    return StochasticModel(network, model.policy, model.support, model.discount, model.players, *own)


def simulator(specs: Specs) -> Revealed:
    if specs.simulator is None:
        raise UsageError(
            "this agent searches the true simulator, which a pool cannot share.\n"
            "Try it on pgx/connect_four, or gumbel_muzero here."
        )
    return specs.simulator if isinstance(specs.simulator, Revealed) else Revealed(specs.simulator)


def true_model(specs: Specs, settings: FamilySettings) -> TrueModel:
    env, policy, support = simulator(specs), all_actions(specs), scalar(settings)
    heads = (Head(settings.head_width, size) for size in (policy.outputs, support.size))
    return TrueModel(Judge(representation(specs, settings, policy), *heads), policy, support, settings.discount, env)


def make_optimizer(settings: FamilySettings) -> optax.GradientTransformation:
    first, floor = settings.learning_rate, settings.learning_rate * settings.decay_floor
    if settings.decay_at:
        decaying = optax.piecewise_constant_schedule(first, dict.fromkeys(settings.decay_at, 0.1))
    else:
        decaying = optax.exponential_decay(first, settings.decay_updates, 0.1, end_value=floor)
    warming = optax.linear_schedule(0.0 if settings.warmup_updates else 1.0, 1.0, max(settings.warmup_updates, 1))

    def rate(updates: Any) -> Any:
        return warming(updates) * decaying(updates)  # pyright: ignore[reportOperatorIssue]

    if settings.optimizer == "adam":
        descent = optax.adamw(rate, weight_decay=settings.weight_decay)
    else:
        descent = optax.chain(optax.add_decayed_weights(settings.weight_decay), optax.sgd(rate, momentum=0.9))
    if settings.max_grad_norm is None:
        return descent
    return optax.chain(optax.clip_by_global_norm(settings.max_grad_norm), descent)
