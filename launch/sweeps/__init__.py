"""Tasks × seeds × settings, each cell an ordinary run folder, on this machine or on Slurm."""

from typing import TYPE_CHECKING

from ...envs.lazy import lazy_exports

if TYPE_CHECKING:
    from .api import sweep

__all__ = ["sweep"]

__getattr__ = lazy_exports(__name__, {"api": ("sweep",)})
