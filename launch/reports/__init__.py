"""From run folders and score files to tables and plots."""

from typing import TYPE_CHECKING

from ...envs.lazy import lazy_exports

if TYPE_CHECKING:
    from .api import report

__all__ = ["report"]

__getattr__ = lazy_exports(__name__, {"api": ("report",)})
