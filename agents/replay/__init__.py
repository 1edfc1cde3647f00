"""Replay of sequences as pure functions, which run on whichever device holds their state."""

from .buffer import Location, Replay, ReplayState, Sampling
from .history import History
from .samplers import OnlineQueue, Prioritised, Uniform

__all__ = ["History", "Location", "OnlineQueue", "Prioritised", "Replay", "ReplayState", "Sampling", "Uniform"]
