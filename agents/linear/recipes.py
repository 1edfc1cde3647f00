"""Linear Dyna from its settings."""

import math
from typing import Any

import numpy as np
from dm_env import specs as dm_specs

from ...envs.errors import UsageError
from ...envs.protocols import Specs
from ..classical.features import Features, as_features, tile_coding
from ..classical.policies import as_policy
from ..classical.spaces import count_actions, is_numbered
from .agent import LinearDyna, LinearPrediction
from .models import check_model_size
from .settings import LinearDynaSettings
from .sweeping import PrioritizedFeatures, RandomFeatures, VisitedFeatures

MAX_TILED = 8
UNBOUNDED = 1e30  # some libraries write float32's largest number for no bound


def linear_dyna(
    specs: Specs, settings: LinearDynaSettings = LinearDynaSettings(), features: Any = None, policy: Any = None
) -> LinearDyna:
    """Linear Dyna (Sutton, Szepesvári, Geramifard and Bowling 2008).

    Args:
        features: a function of one observation, an `[S, d]` table or `Features`. Default: one-hot or tile coding.
        policy: one to evaluate, as a function or a table. Giving it makes the task prediction.
    """
    count_actions(specs)
    if features is None and not is_numbered(specs.observation):
        features = _tiles(specs.observation, settings)
    sweeping = {
        "visited": VisitedFeatures(settings.planning_steps, settings.memory),
        "random": RandomFeatures(settings.planning_steps),
        "prioritized": PrioritizedFeatures(settings.planning_steps, settings.threshold),
    }[settings.sweeping]
    parts = specs, settings, as_features(features, specs.observation), sweeping
    controls = policy is None and settings.task == "control"
    agent = LinearDyna(*parts) if controls else LinearPrediction(*parts, as_policy(policy, specs))
    check_model_size(agent.features.size, agent.num_models)
    return agent


def _tiles(spec: Any, settings: LinearDynaSettings) -> Features:
    if not isinstance(spec, dm_specs.Array) or math.prod(spec.shape) > MAX_TILED:
        raise UsageError(
            f"tile coding takes an array of at most {MAX_TILED} numbers, as in cartpole; these observations are not.\n"
            "Try dqn, or give linear_dyna features of your own."
        )
    bounds, count = [], math.prod(spec.shape)
    for name, given, own in ("low", settings.low, "minimum"), ("high", settings.high, "maximum"):
        bound = np.broadcast_to(getattr(spec, own, np.inf), spec.shape).ravel() if given is None else np.array(given)
        if len(bound) != count or not (np.abs(bound) < UNBOUNDED).all():
            raise UsageError(f"tile coding needs bounds for the observation. Set agent.{name} to {count} numbers.")
        bounds.append(bound)
    return tile_coding(bounds[0], bounds[1], settings.tilings, settings.tiles, settings.max_features)
