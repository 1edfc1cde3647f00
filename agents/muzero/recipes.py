"""The published algorithms, each a choice of parts for `MuZero`."""

import dataclasses
from typing import Any

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ...planning.search.qtransforms import qtransform_by_mean_q, qtransform_by_outcome, qtransform_by_tree_min_max
from . import parts
from .agent import MuZero
from .augmentation import shift_and_dim
from .bootstrap import SearchValue, TargetValue
from .extra_losses import Consistency, EntropyBonus
from .parts import learned_model, make_optimizer
from .returns import SearchWhenOld, ShorterWithAge, TdLambda
from .settings import (
    AlphaGoZeroSettings,
    AlphaZeroSettings,
    EfficientSettings,
    EfficientV2Settings,
    GumbelSettings,
    MuZeroSettings,
    ReanalyzeSettings,
    SampledSettings,
    StochasticSettings,
)
from .succession import Gated


def muzero(specs: Specs, settings: MuZeroSettings = MuZeroSettings()) -> MuZero:
    """MuZero (Schrittwieser et al. 2020): PUCT search, whose stored values complete the returns."""
    model, optimizer = learned_model(specs, settings), make_optimizer(settings)
    return MuZero(specs, settings, model, optimizer, parts.puct(settings), SearchValue())


def muzero_reanalyze(specs: Specs, settings: ReanalyzeSettings = ReanalyzeSettings()) -> MuZero:
    """MuZero Reanalyze: fresh searches give policy targets, and a target network completes the returns."""
    return dataclasses.replace(muzero(specs, settings), bootstrap=TargetValue(), reanalyze=settings.reanalyze)


def gumbel_muzero(specs: Specs, settings: GumbelSettings = GumbelSettings()) -> MuZero:
    """Full Gumbel MuZero (Danihelka et al. 2022): a search that improves the policy with any budget."""
    model, optimizer = learned_model(specs, settings), make_optimizer(settings)
    return MuZero(specs, settings, model, optimizer, parts.gumbel(settings), TargetValue(), settings.reanalyze)


def sampled_muzero(specs: Specs, settings: SampledSettings = SampledSettings()) -> MuZero:
    """Sampled MuZero (Hubert et al. 2021): each node's actions are drawn from the policy."""
    policy = parts.all_or_sampled_actions(specs, settings)
    model, search = learned_model(specs, settings, policy), parts.search_for(policy, settings)
    return MuZero(specs, settings, model, make_optimizer(settings), search, TargetValue(), settings.reanalyze)


def stochastic_muzero(specs: Specs, settings: StochasticSettings = StochasticSettings()) -> MuZero:
    """Stochastic MuZero (Antonoglou et al. 2022): afterstates, a learned code for chance, and TD(λ) targets."""
    policy = parts.all_or_sampled_actions(specs, settings)
    model = parts.with_chance(learned_model(specs, settings, policy), settings)
    search, returns = parts.search_for(policy, settings), TdLambda(settings.trace_decay)
    bootstrap = TargetValue() if settings.reanalyze else SearchValue()
    return MuZero(specs, settings, model, make_optimizer(settings), search, bootstrap, settings.reanalyze, returns)


def efficientzero(specs: Specs, settings: EfficientSettings = EfficientSettings()) -> MuZero:
    """EfficientZero (Ye et al. 2021): Reanalyze with a consistency loss, a value prefix and shortened returns."""
    model = learned_model(specs, settings, parts.all_actions(specs, instead="efficientzero_v2"))
    return MuZero(
        specs,
        settings,
        parts.with_value_prefix(model, settings.prefix_width, settings.prefix_horizon),
        make_optimizer(settings),
        parts.puct(settings, qtransform_by_mean_q),
        TargetValue(),
        settings.reanalyze,
        returns=ShorterWithAge(settings.correction_updates),
        extra_losses=(Consistency(settings.consistency_weight, settings.projection_width),),
        augment=shift_and_dim,
    )


def efficientzero_v2(specs: Specs, settings: EfficientV2Settings = EfficientV2Settings()) -> MuZero:
    """EfficientZero V2 (Wang et al. 2024): Gumbel search over any actions, and search's values for old steps."""
    policy = parts.all_or_sampled_actions(specs, settings)
    consistency = Consistency(settings.consistency_weight, settings.projection_width)
    return MuZero(
        specs,
        settings,
        parts.with_value_prefix(learned_model(specs, settings, policy), settings.prefix_width, settings.prefix_horizon),
        make_optimizer(settings),
        parts.search_for(policy, settings),
        TargetValue(),
        settings.reanalyze,
        returns=SearchWhenOld(settings.search_values_after, settings.search_values_age),
        extra_losses=(consistency, EntropyBonus(settings.entropy_weight)),
        augment=shift_and_dim,
    )


def alphazero(specs: Specs, settings: AlphaZeroSettings = AlphaZeroSettings()) -> MuZero:
    """AlphaZero (Silver et al. 2018): search in the true simulator, and a value trained on the game's outcome."""
    qtransform = qtransform_by_outcome if settings.support is None else qtransform_by_tree_min_max
    model, search = parts.true_model(specs, settings), parts.puct_or_gumbel(settings, qtransform)
    return MuZero(specs, settings, model, make_optimizer(settings), search, SearchValue(), settings.reanalyze)


def alphago_zero(specs: Specs, settings: AlphaGoZeroSettings = AlphaGoZeroSettings()) -> MuZero:
    """AlphaGo Zero (Silver et al. 2017): AlphaZero with the board's symmetries, where only a winner gets to act."""
    agent: Any = alphazero(specs, settings)
    if not specs.allows_matches:
        raise UsageError("gating needs two players and their legal moves, as in pgx/connect_four. Try alphazero.")
    return dataclasses.replace(
        agent,
        model=dataclasses.replace(agent.model, symmetries=getattr(specs.simulator, "symmetries", None)),
        succession=Gated(settings.gate_updates, settings.gate_games, settings.gate_threshold, settings.gate_opening),
    )
