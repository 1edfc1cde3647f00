"""The published algorithms, each a choice of parts for `QLearner`."""

import flax.linen as nn
import optax
import rlax

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ..networks.actions import DiscreteActions, discrete_actions_of
from ..networks.inputs import senses
from ..networks.precision import compute_dtype
from .agent import QLearner
from .exploration import Annealed, PerActor
from .network import Dueling, Lstm, NoCore, QNetwork, Torso
from .settings import DqnSettings, QSettings, R2D2Settings
from .targets import NStepErrors, double, highest


def r2d2(specs: Specs, settings: R2D2Settings = R2D2Settings()) -> QLearner:
    """R2D2 (Kapturowski et al. 2019): recurrent, dueling, double, n-step and prioritised, on rescaled values."""
    actions, torso = _one_players_actions(specs), _torso(specs, settings)
    return QLearner(
        specs,
        settings,
        actions,
        QNetwork(torso, Lstm(settings.width, torso.dtype), Dueling(settings.width, actions.size), actions.size),
        _adam(settings),
        NStepErrors(settings.td_steps, settings.discount, double, rlax.SIGNED_HYPERBOLIC_PAIR),
        optax.l2_loss,
        PerActor(settings.epsilon, settings.epsilon_spread),
        settings.sequence,
        settings.burn_in,
        (settings.priority_exponent, settings.importance_exponent),
    )


def dqn(specs: Specs, settings: DqnSettings = DqnSettings()) -> QLearner:
    """DQN (Mnih et al. 2015): single transitions, drawn uniformly, with clipped errors."""
    actions = _one_players_actions(specs)
    network = QNetwork(_torso(specs, settings), NoCore(), nn.Dense(actions.size), actions.size)
    errors = NStepErrors(settings.td_steps, settings.discount, highest, rlax.IDENTITY_PAIR)
    exploration = Annealed(settings.epsilon, settings.epsilon_updates)
    return QLearner(specs, settings, actions, network, _adam(settings), errors, optax.huber_loss, exploration)


def _one_players_actions(specs: Specs) -> DiscreteActions:
    actions = discrete_actions_of(specs, instead="dreamer_v3")
    if specs.has_two_players:
        raise UsageError("this agent plays alone, and the game has two players. Try alphazero or gumbel_muzero.")
    return actions


def _torso(specs: Specs, settings: QSettings) -> Torso:
    return Torso(senses(specs.observation), settings.width, compute_dtype(settings.precision))


def _adam(settings: QSettings) -> optax.GradientTransformation:
    rate, span = settings.learning_rate, settings.decay_updates
    schedule = rate if span is None else optax.exponential_decay(rate, span, 0.1, end_value=rate / 10)
    return optax.chain(
        optax.clip_by_global_norm(settings.max_grad_norm), optax.adam(schedule, eps=settings.adam_epsilon)
    )
