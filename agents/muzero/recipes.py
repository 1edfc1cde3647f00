"""The published algorithms, each a choice of parts for `MuZero`."""

import optax
from dm_env import specs as dm_specs

from ...envs.errors import UsageError
from ...envs.protocols import TO_PLAY, Specs, lookup
from ..networks.inputs import is_image, senses
from ..networks.precision import compute_dtype
from .agent import MuZero
from .bootstrap import SearchValue, TargetValue
from .model import LearnedModel
from .network import Dynamics, Representation, with_heads
from .search import Gumbel, Puct
from .settings import FamilySettings, GumbelSettings, MuZeroSettings, ReanalyzeSettings
from .support import Support


def muzero(specs: Specs, settings: MuZeroSettings = MuZeroSettings()) -> MuZero:
    """MuZero (Schrittwieser et al. 2020): PUCT search, whose stored values complete the returns."""
    model, optimizer = learned_model(specs, settings), make_optimizer(settings)
    return MuZero(specs, settings, model, optimizer, puct(settings), SearchValue())


def muzero_reanalyze(specs: Specs, settings: ReanalyzeSettings = ReanalyzeSettings()) -> MuZero:
    """MuZero Reanalyze: fresh searches give policy targets, and a target network completes the returns."""
    model, optimizer = learned_model(specs, settings), make_optimizer(settings)
    return MuZero(specs, settings, model, optimizer, puct(settings), TargetValue(), settings.reanalyze)


def gumbel_muzero(specs: Specs, settings: GumbelSettings = GumbelSettings()) -> MuZero:
    """Full Gumbel MuZero (Danihelka et al. 2022): a search that improves the policy with any budget."""
    model, optimizer = learned_model(specs, settings), make_optimizer(settings)
    search = Gumbel(
        settings.simulations, settings.considered_actions, settings.value_scale, settings.batch_rounds, settings.engine
    )
    return MuZero(specs, settings, model, optimizer, search, TargetValue(), settings.reanalyze)


def puct(settings: MuZeroSettings) -> Puct:
    return Puct(
        settings.simulations,
        settings.dirichlet_alpha,
        settings.dirichlet_fraction,
        settings.temperatures,
        settings.temperature_updates,
        settings.engine,
    )


def learned_model(specs: Specs, settings: FamilySettings) -> LearnedModel:
    """Residual networks sized by `settings`. Refuses an environment that they cannot model."""
    if not isinstance(specs.action, dm_specs.DiscreteArray):
        raise UsageError("this agent needs discrete actions, as in cartpole; these are continuous.")
    if not specs.turns_alternate:
        raise UsageError("a learned model needs players who move in turn, as in pgx/connect_four.")
    inputs, num_actions = senses(specs.observation), specs.action.num_values
    sizes = {spec.shape[:2] for spec in inputs.values() if is_image(spec)}
    spatial = bool(sizes) if settings.network == "auto" else settings.network == "conv"
    if spatial and len(sizes) != 1:
        raise UsageError(f"the conv network needs images of one size, not {sorted(sizes)}. Try --agent.network mlp.")

    dtype = compute_dtype(settings.precision)
    representation = Representation(
        inputs, num_actions, spatial, settings.width, settings.blocks, settings.downsample_blocks, dtype
    )
    dynamics, support = Dynamics(num_actions, settings.blocks), Support(settings.support)
    network = with_heads(representation, dynamics, settings.head_width, num_actions, support.size)
    players = 1 if lookup(specs.observation, TO_PLAY) is None else 2
    return LearnedModel(network, support, settings.discount, players)


def make_optimizer(settings: FamilySettings) -> optax.GradientTransformation:
    floor = settings.learning_rate * settings.decay_floor
    rate = optax.exponential_decay(settings.learning_rate, settings.decay_updates, 0.1, end_value=floor)
    if settings.optimizer == "adam":
        descent = optax.adamw(rate, weight_decay=settings.weight_decay)
    else:
        descent = optax.chain(optax.add_decayed_weights(settings.weight_decay), optax.sgd(rate, momentum=0.9))
    if settings.max_grad_norm is None:
        return descent
    return optax.chain(optax.clip_by_global_norm(settings.max_grad_norm), descent)
