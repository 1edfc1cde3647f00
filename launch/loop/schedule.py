"""How many updates are due. It depends on the count of ticks alone, never on the speed of the machine."""

import dataclasses
import math
from fractions import Fraction
from typing import Any

from ...agents.replay import Sampling
from ..config.settings import LoopSettings


@dataclasses.dataclass(frozen=True)
class Schedule:
    chunk: int
    idle_chunks: int  # collected before the first that is followed by updates
    rate: Fraction  # updates per chunk

    @classmethod
    def of(cls, loop: LoopSettings, sampling: Sampling) -> "Schedule":
        if sampling.is_online:
            return cls(loop.chunk, 0, Fraction(1))
        ticks = max(math.ceil(loop.warmup / loop.envs), sampling.span)
        rate = loop.replay_ratio * loop.envs * loop.chunk / (sampling.batch_size * sampling.trained)
        largest = max(1, math.isqrt(int(2**30 / max(rate, 1))))  # keeps `due` within int32
        return cls(loop.chunk, math.ceil(ticks / loop.chunk) - 1, Fraction(rate).limit_denominator(largest))

    def due(self, ticks: Any) -> Any:
        """The updates owed after `ticks` ticks, for a Python or a traced integer."""
        chunks = ticks // self.chunk - self.idle_chunks
        chunks = chunks * (chunks > 0)
        updates, per = self.rate.numerator, self.rate.denominator
        return chunks // per * updates + chunks % per * updates // per
