"""The start parts: the state that a replayed sequence begins from."""

import dataclasses
from typing import Any

from .rssm import Rssm, State


@dataclasses.dataclass(frozen=True)
class StoredStart:
    """The state that acting, or a later update, stored with the step before the sequence."""

    rssm: Rssm

    def store(self, state: State) -> State:
        return State(state.deter, self.rssm.latent.pack(state.stoch))

    def load(self, stored: State, batch: int) -> State:
        return State(stored.deter, self.rssm.latent.unpack(stored.stoch).astype(self.rssm.dtype))


@dataclasses.dataclass(frozen=True)
class ZeroStart:
    """Zeros, with nothing kept in replay."""

    rssm: Rssm

    def store(self, state: State) -> None:
        return None

    def load(self, stored: Any, batch: int) -> State:
        return self.rssm.zero_state(batch)
