"""The textbook algorithms (Sutton and Barto 2018), each a choice of parts."""

from typing import Any

from ...envs.protocols import Specs
from ...envs.tabular.checks import check_size
from ..classical.spaces import count_actions, count_states
from .agent import DynaQ, QLearning
from .models import CountModel, SampleModel
from .settings import DynaSettings, QLearningSettings
from .sweeping import Curious, Prioritized, Uniform

MODELS = {"sample": SampleModel, "counts": CountModel}


def q_learning(specs: Specs, settings: QLearningSettings = QLearningSettings()) -> QLearning:
    """One-step Q-learning (section 6.5)."""
    return QLearning(*table_shape(specs), settings)


def dyna_q(specs: Specs, settings: DynaSettings = DynaSettings()) -> DynaQ:
    """Dyna-Q (section 8.2), Dyna-Q+ with a bonus (8.3), or prioritized sweeping (8.4)."""
    shape, steps = table_shape(specs), settings.planning_steps
    if settings.sweeping == "prioritized":
        sweeping = Prioritized(steps, settings.threshold)
    else:
        sweeping = Curious(steps, settings.bonus) if settings.bonus else Uniform(steps)
    outcomes: Any = settings.resolved().outcomes
    return DynaQ(*shape, settings, MODELS[settings.model](*shape, outcomes, settings.discount), sweeping)


def table_shape(specs: Specs) -> tuple[int, int]:
    actions, states = count_actions(specs), count_states(specs.observation)
    check_size(states, actions, 1)
    return states, actions
