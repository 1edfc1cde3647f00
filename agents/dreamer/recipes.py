"""The published algorithms, each a choice of parts for `Dreamer`."""

import dataclasses
from typing import Any

from ...envs.errors import UsageError
from ...envs.protocols import LEGAL_ACTIONS, Specs, lookup
from ..networks.actions import Actions, DiscreteActions, actions_of
from ..networks.inputs import senses
from ..networks.precision import compute_dtype
from ..replay import OnlineQueue, Sampling, Uniform
from .actor_critic import ActorCritic
from .agent import Dreamer
from .cells import BlockGru, Gru, NormalisedGru
from .codecs import Decoder, Encoder, split_specs
from .estimators import Reinforce, ReturnScale, SlowRegulariser, TargetCritic, ValueGradient
from .exploration import Noisy, NoisyPlans, Sampled
from .images import PoolingEncoder, StridedEncoder, TransposedDecoder, UpsamplingDecoder
from .latents import CategoricalLatent, FloorEachStep, FloorOnAverage, GaussianLatent
from .layers import PLAIN_ELU, PLAIN_RELU, RMS_SILU, Mlp, Style
from .optimizers import laprop, separate_adams
from .outputs import SYMLOG, Head, bernoulli_head, scaling, squared_head, two_hot_head
from .planner import LatentModel, Planner
from .policies import Normal, OneHot, TanhNormal, TruncatedNormal
from .rssm import Rssm
from .settings import WIDTHS, EarlySettings, FamilySettings, PlanetSettings, V1Settings, V2Settings, V3Settings
from .starts import StoredStart, ZeroStart
from .world_model import WorldModel


def dreamer_v3(specs: Specs, settings: V3Settings = V3Settings()) -> Dreamer:
    """DreamerV3 (Hafner et al. 2025), as in the authors' code at e3f0224. One width fixes every size."""
    width, style, dtype = WIDTHS[settings.size], RMS_SILU, compute_dtype(settings.precision)
    channels, actions = settings.channels or width // 16, actions_of(specs)
    cnn = PoolingEncoder(channels, style)
    inputs = _inputs(specs, cnn)
    world = WorldModel(
        encoder=Encoder(inputs, Mlp(width, 3, style), cnn, SYMLOG, dtype),
        rssm=Rssm(BlockGru(8 * width, width, style), CategoricalLatent(32, width // 16, 0.01), width, 2, style, dtype),
        decoder=Decoder(inputs, Mlp(width, 3, style), UpsamplingDecoder(channels, width, style), SYMLOG),
        reward_head=two_hot_head(width, 1, style),
        continue_head=bernoulli_head(width, 1, style),
        kl_floor=FloorEachStep(settings.free_nats),
        discount=settings.discount,
    )
    behaviour = ActorCritic(
        world,
        actor=_actor(actions, Normal, width, 3, style, output_scale=0.01),
        critic=two_hot_head(width, 3, style),
        estimator=Reinforce(),
        steadier=SlowRegulariser(settings.slow_critic_rate),
        return_scale=ReturnScale(0.01),
        horizon=settings.horizon,
        return_lambda=settings.return_lambda,
        entropy_weight=settings.entropy,
    )
    weights = dict.fromkeys(("reward", "continue", "dynamics", "actor", "critic"), 1.0) | {
        "reconstruction": settings.reconstruction_weight,
        "representation": settings.representation_weight,
        "replay_critic": settings.replay_critic_weight,
    }
    sampling, optimizer = _sampling(settings, OnlineQueue()), laprop(settings.learning_rate, settings.warmup_updates)
    return Dreamer(world, behaviour, actions, Sampled(), StoredStart(world.rssm), sampling, weights, optimizer)


def dreamer_v2(specs: Specs, settings: V2Settings = V2Settings()) -> Dreamer:
    """DreamerV2 (Hafner et al. 2021): categorical latents, a balanced KL and a target critic."""
    actions, width, layers = actions_of(specs), settings.width, settings.layers
    latent = CategoricalLatent(settings.stoch, settings.classes, unimix=0.0)
    world = _early_world(specs, settings, NormalisedGru, latent, PLAIN_ELU, layers)
    behaviour = ActorCritic(
        world,
        actor=_actor(actions, TruncatedNormal, width, layers, PLAIN_ELU),
        critic=squared_head(width, layers, PLAIN_ELU, settings.reward_scale),
        estimator=Reinforce() if isinstance(actions, DiscreteActions) else ValueGradient(),
        steadier=TargetCritic(settings.target_period),
        return_scale=ReturnScale(0.0),
        horizon=settings.horizon,
        return_lambda=settings.return_lambda,
        entropy_weight=settings.entropy,
    )
    optimizer = separate_adams(_rates(settings), epsilon=1e-5, max_norm=100, weight_decay=1e-6)
    return _early_agent(settings, world, behaviour, actions, optimizer, settings.kl_balance, 1 - settings.kl_balance)


def dreamer_v1(specs: Specs, settings: V1Settings = V1Settings()) -> Dreamer:
    """Dreamer (Hafner et al. 2020): Gaussian latents, and value gradients through the dynamics."""
    actions = actions_of(specs)
    world = _early_world(specs, settings, Gru, GaussianLatent(settings.stoch), PLAIN_RELU, layers=2)
    behaviour = ActorCritic(
        world,
        actor=_actor(actions, TanhNormal, settings.width, 4, PLAIN_ELU),
        critic=squared_head(settings.width, 3, PLAIN_ELU, settings.reward_scale),
        estimator=ValueGradient(),
        steadier=TargetCritic(period=1),
        return_scale=ReturnScale(0.0),
        horizon=settings.horizon,
        return_lambda=settings.return_lambda,
        entropy_weight=settings.entropy,
    )
    optimizer = separate_adams(_rates(settings), epsilon=1e-7, max_norm=100, weight_decay=0)
    return _early_agent(settings, world, behaviour, actions, optimizer)


def planet(specs: Specs, settings: PlanetSettings = PlanetSettings()) -> Dreamer:
    """PlaNet (Hafner et al. 2019): the cross-entropy method in latent space, on images of 5 bits."""
    if lookup(specs.observation, LEGAL_ACTIONS) is not None:
        raise UsageError("planet's plans cannot keep to legal actions. Try dreamer_v3.")
    actions = actions_of(specs)
    world = _early_world(specs, settings, Gru, GaussianLatent(settings.stoch), PLAIN_RELU, layers=3)
    reward_head = squared_head(settings.width, 3, PLAIN_RELU, settings.reward_scale)
    world = dataclasses.replace(world, reward_head=reward_head, kl_floor=FloorEachStep(settings.free_nats))
    sizes = settings.horizon, settings.candidates, settings.iterations, settings.elites
    optimizer = separate_adams({"model": settings.learning_rate}, epsilon=1e-4, max_norm=1000, weight_decay=0)
    agent = _early_agent(settings, world, Planner(LatentModel(world, actions), *sizes), actions, optimizer)
    return dataclasses.replace(agent, exploration=NoisyPlans(actions, settings.exploration), image_bits=5)


def _early_world(
    specs: Specs, settings: EarlySettings, cell: Any, latent: Any, image_style: Style, layers: int
) -> WorldModel:
    """The world model before DreamerV3: strided convolutions, ELU without normalisation, and squared errors."""
    width, deter, style, dtype = settings.width, settings.deter, PLAIN_ELU, compute_dtype(settings.precision)
    cnn = StridedEncoder(settings.channels, image_style)
    inputs = _inputs(specs, cnn)
    return WorldModel(
        encoder=Encoder(inputs, Mlp(width, layers, style), cnn, scaling(1), dtype),
        rssm=Rssm(cell(deter, deter, style), latent, deter, 1, style, dtype),
        decoder=Decoder(
            inputs, Mlp(width, layers, style), TransposedDecoder(settings.channels, image_style), scaling(1)
        ),
        reward_head=squared_head(width, layers, style, settings.reward_scale),
        continue_head=bernoulli_head(width, layers, style) if settings.continue_weight else None,
        kl_floor=FloorOnAverage(settings.free_nats),
        discount=settings.discount,
    )


def _early_agent(
    settings: EarlySettings,
    world: WorldModel,
    behaviour: ActorCritic | Planner,
    actions: Actions,
    optimizer: Any,
    prior_share: float = 1.0,
    posterior_share: float = 1.0,
) -> Dreamer:
    # Their likelihoods are normal with unit variance, which is half a squared error.
    weights = {
        "reconstruction": settings.reconstruction_weight / 2,
        "reward": settings.reward_weight / 2,
        "continue": settings.continue_weight,
        "dynamics": settings.kl_weight * prior_share,
        "representation": settings.kl_weight * posterior_share,
        "actor": 1.0,
        "critic": 1 / 2,
    }
    exploration, sampling = Noisy(actions, settings.exploration), _sampling(settings, Uniform())
    return Dreamer(world, behaviour, actions, exploration, ZeroStart(world.rssm), sampling, weights, optimizer)


def _inputs(specs: Specs, cnn: PoolingEncoder | StridedEncoder) -> dict[str, Any]:
    """The observation's specs. Refuses an environment that the model cannot take."""
    if specs.has_two_players:
        raise UsageError("this agent does not play two-player games. Try gumbel_muzero.")
    inputs = senses(specs.observation)
    sizes = {spec.shape[:2] for spec in split_specs(inputs)[0].values()}
    if len(sizes) > 1:
        raise UsageError(f"all images must have one size, not {sorted(sizes)}.")
    for size in sizes:
        cnn.check(*size)
    return inputs


def _actor(actions: Actions, continuous: Any, width: int, layers: int, style: Style, output_scale: float = 1.0) -> Head:
    distribution = OneHot if isinstance(actions, DiscreteActions) else continuous
    return Head(width, layers, style, distribution.outputs_per_action * actions.size, distribution, output_scale)


def _sampling(settings: FamilySettings, sampler: Any) -> Sampling:
    length = settings.batch_length
    return Sampling(settings.batch_size, length, context=1, trained=length, sampler=sampler)


def _rates(settings: V1Settings) -> dict[str, float]:
    return {"model": settings.learning_rate, "actor": settings.actor_rate, "critic": settings.critic_rate}
