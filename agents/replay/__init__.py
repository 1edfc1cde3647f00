"""Replay of sequences as pure functions, which run on whichever device holds their state."""

from .buffer import ONLINE, Location, Replay, ReplayState, Sampling
from .history import History
from .samplers import OnlineQueue, Prioritised, Uniform

__all__ = [
    "ONLINE",
    "History",
    "Location",
    "OnlineQueue",
    "Prioritised",
    "Replay",
    "ReplayState",
    "Sampling",
    "Uniform",
]
