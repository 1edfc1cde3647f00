"""Given a model, compute values or actions."""

from .exact.backup import action_values
from .exact.bounds import Solution
from .exact.evaluation import accumulate
from .exact.iteration import (
    finite_horizon,
    greedy_policy,
    modified_policy_iteration,
    policy_evaluation,
    policy_iteration,
    value_iteration,
)
from .exact.prioritized import prioritized_sweeping
from .exact.solve import ConvergenceWarning, solve
from .model import Model, Simulator
from .options.compositional import option_option_model_iteration
from .options.models import Option, compose, join, option_models, primitive_models
from .options.subgoals import hallway_options, subgoal_option
from .search.chance import ChanceModel
from .search.policies import gumbel_muzero_policy, muzero_policy, stochastic_muzero_policy
from .search.qtransforms import qtransform_by_mean_q, qtransform_by_outcome, qtransform_by_tree_min_max
from .search.rollouts import GameTree, rollout_mcts
from .search.sampling import Samples, categorical_proposal, sampled_muzero_policy
from .shooting import cross_entropy_method, random_shooting

__all__ = [
    "ChanceModel",
    "ConvergenceWarning",
    "GameTree",
    "Model",
    "Option",
    "Samples",
    "Simulator",
    "Solution",
    "accumulate",
    "action_values",
    "categorical_proposal",
    "compose",
    "cross_entropy_method",
    "finite_horizon",
    "greedy_policy",
    "gumbel_muzero_policy",
    "hallway_options",
    "join",
    "modified_policy_iteration",
    "muzero_policy",
    "option_models",
    "option_option_model_iteration",
    "policy_evaluation",
    "policy_iteration",
    "primitive_models",
    "prioritized_sweeping",
    "qtransform_by_mean_q",
    "qtransform_by_outcome",
    "qtransform_by_tree_min_max",
    "random_shooting",
    "rollout_mcts",
    "sampled_muzero_policy",
    "solve",
    "stochastic_muzero_policy",
    "subgoal_option",
    "value_iteration",
]
