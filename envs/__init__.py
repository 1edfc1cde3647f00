"""What is acted in: the protocols, the built-in tasks, and adapters for other libraries."""

from typing import TYPE_CHECKING

from .lazy import lazy_exports

if TYPE_CHECKING:
    from .catalog import make
    from .conformance import ConformanceError, check_env
    from .errors import UsageError
    from .protocols import FIRST, LAST, MID, Env, Pool, Score, Specs
    from .settings import Settings, setting
    from .tabular.env import TabularEnv
    from .tabular.mdp import TabularMDP
    from .timesteps import restart, transition

__all__ = [
    "FIRST",
    "LAST",
    "MID",
    "ConformanceError",
    "Env",
    "Pool",
    "Score",
    "Settings",
    "Specs",
    "TabularEnv",
    "TabularMDP",
    "UsageError",
    "check_env",
    "make",
    "restart",
    "setting",
    "transition",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "catalog": ("make",),
        "conformance": ("ConformanceError", "check_env"),
        "errors": ("UsageError",),
        "protocols": ("FIRST", "LAST", "MID", "Env", "Pool", "Score", "Specs"),
        "settings": ("Settings", "setting"),
        "tabular.env": ("TabularEnv",),
        "tabular.mdp": ("TabularMDP",),
        "timesteps": ("restart", "transition"),
    },
)
