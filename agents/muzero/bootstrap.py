"""The value-target parts: where the value that completes an n-step return comes from."""

import dataclasses
from collections.abc import Callable
from typing import Protocol

import jax
import jax.numpy as jnp

from ..protocols import Steps


class Bootstrap(Protocol):
    @property
    def reads_observations(self) -> bool: ...

    def __call__(self, windows: Steps, times: jax.Array, target_value: Callable[..., jax.Array]) -> jax.Array:
        """Values at the `[B, K + 1]` times of each window. `target_value(times)` is the target network's."""
        ...


@dataclasses.dataclass(frozen=True)
class SearchValue:
    """The value that search stored with the step."""

    reads_observations = False

    def __call__(self, windows: Steps, times: jax.Array, target_value: Callable[..., jax.Array]) -> jax.Array:
        return jnp.take_along_axis(windows.extras.value, times, axis=1)


@dataclasses.dataclass(frozen=True)
class TargetValue:
    """The target network's value, which stays fresh however old the step is."""

    reads_observations = True

    def __call__(self, windows: Steps, times: jax.Array, target_value: Callable[..., jax.Array]) -> jax.Array:
        return target_value(times)
