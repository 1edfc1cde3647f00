"""Running things: the training loop, run folders and the command line. JAX is imported on first use."""

from typing import TYPE_CHECKING

from ..envs.lazy import lazy_exports

if TYPE_CHECKING:
    from .api import resume, train, train_seeds
    from .cluster import join_hosts
    from .config.files import read_settings
    from .reports.api import report
    from .sweeps.api import sweep
    from .trained import draw_search, evaluate, export, export_replay, film, load_policy, load_world_model, match, play
    from .tree_picture import draw_search_tree
    from .trials import run_trials

__all__ = [
    "draw_search",
    "draw_search_tree",
    "evaluate",
    "export",
    "export_replay",
    "film",
    "join_hosts",
    "load_policy",
    "load_world_model",
    "match",
    "play",
    "read_settings",
    "report",
    "resume",
    "run_trials",
    "sweep",
    "train",
    "train_seeds",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "api": ("resume", "train", "train_seeds"),
        "cluster": ("join_hosts",),
        "config.files": ("read_settings",),
        "trials": ("run_trials",),
        "reports.api": ("report",),
        "sweeps.api": ("sweep",),
        "trained": (
            "draw_search",
            "evaluate",
            "export",
            "export_replay",
            "film",
            "load_policy",
            "load_world_model",
            "match",
            "play",
        ),
        "tree_picture": ("draw_search_tree",),
    },
)
