"""What is acted in: the protocols, the built-in tasks, and adapters for other libraries."""

from typing import TYPE_CHECKING

from .lazy import lazy_exports

if TYPE_CHECKING:
    from .adapters.dm_env import from_dm_env
    from .adapters.gymnasium import from_gymnasium
    from .adapters.gymnax import from_gymnax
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
    "from_dm_env",
    "from_gymnasium",
    "from_gymnax",
    "make",
    "restart",
    "setting",
    "transition",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "adapters.dm_env": ("from_dm_env",),
        "adapters.gymnasium": ("from_gymnasium",),
        "adapters.gymnax": ("from_gymnax",),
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
