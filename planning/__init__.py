"""Given a model, compute values or actions."""

from .model import Model, Simulator
from .search.policies import gumbel_muzero_policy, muzero_policy
from .search.qtransforms import qtransform_by_tree_min_max
from .shooting import cross_entropy_method, random_shooting

__all__ = [
    "Model",
    "Simulator",
    "cross_entropy_method",
    "gumbel_muzero_policy",
    "muzero_policy",
    "qtransform_by_tree_min_max",
    "random_shooting",
]
