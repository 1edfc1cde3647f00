"""Running things: the training loop, run folders and the command line. JAX is imported on first use."""

from typing import TYPE_CHECKING

from ..envs.lazy import lazy_exports

if TYPE_CHECKING:
    from .api import evaluate, load_policy, load_world_model, resume, train

__all__ = ["evaluate", "load_policy", "load_world_model", "resume", "train"]

__getattr__ = lazy_exports(__name__, {"api": tuple(__all__)})
