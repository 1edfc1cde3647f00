"""General value functions: one definition, one exact evaluator, one learner, and what is expressed through them."""

from .definition import GVF, Questions
from .exact import Answers, evaluate
from .horde import ActionHorde, Horde
from .options import linear_option_models, option_questions, tabular_option_models
from .successor import improved_action, reward_weights, successor_features, successor_representation
from .universal import UVFA

__all__ = [
    "GVF",
    "UVFA",
    "ActionHorde",
    "Answers",
    "Horde",
    "Questions",
    "evaluate",
    "improved_action",
    "linear_option_models",
    "option_questions",
    "reward_weights",
    "successor_features",
    "successor_representation",
    "tabular_option_models",
]
