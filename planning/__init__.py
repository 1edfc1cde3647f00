"""Given a model, compute values or actions."""

from .search.policies import gumbel_muzero_policy, muzero_policy
from .search.qtransforms import qtransform_by_tree_min_max

__all__ = ["gumbel_muzero_policy", "muzero_policy", "qtransform_by_tree_min_max"]
