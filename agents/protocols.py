"""What the training loop asks of an agent, and the data that passes between them."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

import jax
from dm_env import TimeStep

if TYPE_CHECKING:
    from .replay.buffer import Sampling

Mode = Literal["train", "eval"]


class Steps(NamedTuple):
    """Experience with leading axes `[streams or batch, time]`.

    A step is a time step and what the agent did on seeing it. The environment ignores the action at LAST.
    Whatever follows LAST belongs to another episode.
    """

    timestep: TimeStep
    action: jax.Array
    extras: Any


class Batch(NamedTuple):
    """Windows of consecutive steps, which may cross episode ends."""

    steps: Steps
    weights: jax.Array  # [B], importance weights that undo the sampling bias
    labels: Any = None  # whatever `relabel` hands to `learn`


class ActingParams(NamedTuple):
    """What a MuZero or a Dreamer acts with."""

    params: Any
    updates: jax.Array  # for schedules


class LearnInfo(NamedTuple):
    """What an update reports. Times count from each window's start, after its context."""

    metrics: dict[str, jax.Array]  # scalars, averaged for the logs
    priorities: jax.Array | None = None  # [B]
    extras: Any = None  # [B, T, ...], to replace the stored extras
    refreshed: jax.Array | None = None  # [B, T], which of those to store; None for all


@runtime_checkable
class Agent(Protocol):
    """Pure functions over an explicit state, whose `params` field holds the trained parameters."""

    @property
    def sampling(self) -> "Sampling":
        """What a batch holds and how it is drawn."""
        ...

    def init(self, key: jax.Array) -> Any: ...

    def acting_params(self, state: Any) -> Any:
        """The part of the state that `act` needs, with the update count if it follows a schedule."""
        ...

    def init_memory(self, env_index: jax.Array) -> Any:
        """The acting memory of the `[B]` environments with these global indices."""
        ...

    def act(
        self, params: Any, key: jax.Array, memory: Any, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Any, Any]:
        """Actions, memory and the extras to store, for one shard. It is called at LAST too."""
        ...

    def relabel(self, state: Any, key: jax.Array, batch: Batch) -> Batch:
        """Renews targets for one shard of a batch, with no gradient and no traffic between devices."""
        ...

    def learn(self, state: Any, key: jax.Array, batch: Batch) -> tuple[Any, LearnInfo]:
        """One update from the global batch."""
        ...


@runtime_checkable
class Diagnoses(Protocol):
    """An agent with figures that are too costly for every update. They are worked out for each line of the log."""

    def diagnostics(self, state: Any, key: jax.Array, batch: Batch) -> dict[str, jax.Array]:
        """Scalars by name. NaN means that the batch had nothing to measure, and is left out."""
        ...


@runtime_checkable
class MakesVideos(Protocol):
    """An agent that can show what it has learned."""

    def videos(self, state: Any, key: jax.Array, batch: Batch) -> dict[str, jax.Array]:
        """`[time, height, width, channels]` bytes by name, for TensorBoard."""
        ...


@runtime_checkable
class RemembersMoves(Protocol):
    """An agent whose memory holds past actions. In a match it is told which were really played."""

    def remember(self, memory: Any, action: jax.Array) -> Any: ...


def acted_in(agent: Agent, env: Any) -> Any:
    """`env`, or for an agent with a `simulator`, that: the same environment with its state on show."""
    return getattr(agent, "simulator", None) or env


@runtime_checkable
class HasPlayers(Protocol):
    """An agent whose parts can play by themselves, for matches against the whole."""

    def players(self) -> dict[str, Any]:
        """Each takes the agent's `acting_params`."""
        ...


@runtime_checkable
class NeedsOwnActions(Protocol):
    """An agent that may be unable to learn from a data set."""

    @property
    def offline_obstacle(self) -> str | None:
        """Why it cannot, and what would."""
        ...


@runtime_checkable
class Searches(Protocol):
    def search_tree(self, params: Any, key: jax.Array, memory: Any, timestep: TimeStep) -> Any:
        """The `mctx.Tree` behind the actions that evaluation would take."""
        ...
