"""The published algorithm, as a choice of parts for `AlphaGo`."""

import flax.linen as nn

from ....envs.errors import UsageError
from ....envs.protocols import Specs
from ....planning.search.qtransforms import qtransform_by_outcome
from ...networks.residual import Head
from .. import parts
from ..search import Puct
from .agent import AlphaGo
from .networks import LinearPolicy, Networks
from .settings import AlphaGoSettings
from .teachers import Recorded, Searching


def alphago(specs: Specs, settings: AlphaGoSettings = AlphaGoSettings()) -> AlphaGo:
    """AlphaGo (Silver et al. 2016): imitate, improve by policy gradient, learn a value, and search with rollouts."""
    simulator, policy = parts.simulator(specs), parts.all_actions(specs)
    if not specs.allows_matches:
        raise UsageError("alphago needs two players and their legal moves, as in pgx/connect_four. Try alphazero.")

    def tower(outputs: int) -> nn.Module:
        return nn.Sequential([parts.representation(specs, settings, policy), Head(settings.width, outputs)])

    env = simulator.env
    networks = Networks(env, tower(policy.outputs), LinearPolicy(policy.outputs), tower(1))
    teacher = Searching(env, settings.teacher_rollouts) if settings.games is None else Recorded(env, settings.games)
    search = Puct(
        settings.simulations, engine=settings.engine, qtransform=qtransform_by_outcome, exploration=settings.exploration
    )
    return AlphaGo(settings, simulator, networks, teacher, search)
