"""What planax acts in, and the episode convention that every environment follows.

Time steps and specs are dm-env's.

- An episode is FIRST, any number of MID, then LAST. LAST carries the final observation.
- FIRST has reward 0 and discount 1.
- The discount is 0 only at a true termination, never at a time limit. Gamma belongs to the agent.
- The step after LAST ignores its action and gives FIRST. It is not an agent step.
- An observation is an array or a flat dictionary of arrays. Images are `[height, width, channels]`.
- The key `legal_actions` holds a boolean mask, and `to_play` the player to move, 0 for the one who starts.
  A reward belongs to the player who moved.

An environment may also set `action_repeat`, the simulator steps in one agent step (1 if absent),
`turns_alternate`, whether two players always move in turn (true if absent), and its board's `symmetries`.
"""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeGuard, runtime_checkable

import dm_env
import numpy as np
from dm_env import TimeStep, specs

FIRST, MID, LAST = (np.int8(kind) for kind in dm_env.StepType)

LEGAL_ACTIONS = "legal_actions"
TO_PLAY = "to_play"
SIMULATOR_STATE = "simulator_state"

ObservationSpec = specs.Array | Mapping[str, specs.Array]


@runtime_checkable
class Env(Protocol):
    """One environment as pure JAX functions. The collector batches it and resets it after LAST."""

    def observation_spec(self) -> ObservationSpec: ...

    def action_spec(self) -> specs.Array: ...

    def reset(self, key: Any) -> tuple[Any, TimeStep]: ...

    def step(self, state: Any, key: Any, action: Any) -> tuple[Any, TimeStep]: ...


@runtime_checkable
class Pool(Protocol):
    """A batch of environments on the host, each resetting itself after LAST. Specs describe one of them."""

    def observation_spec(self) -> ObservationSpec: ...

    def action_spec(self) -> specs.Array: ...

    def reset(self) -> TimeStep: ...

    def step(self, actions: np.ndarray) -> TimeStep: ...

    def close(self) -> None: ...


PoolFactory = Callable[[np.ndarray], Pool]
"""Opens a pool with one environment for each of the given int32 seeds."""


def is_env(candidate: Any) -> TypeGuard[Env]:
    """Tells an `Env` from its class and from a `Pool`, whose methods have the same names."""
    is_instance = isinstance(candidate, Env) and not inspect.isclass(candidate)
    return is_instance and bool(inspect.signature(candidate.reset).parameters)


class Score(NamedTuple):
    """What a step adds to the reported result, whatever the agent is trained on."""

    reward: Any
    game_over: Any


@runtime_checkable
class ScoredPool(Pool, Protocol):
    """A pool whose time steps hide the true score, by clipping rewards or ending episodes early."""

    def score(self) -> Score:
        """The unclipped reward and the real game over of the latest step."""
        ...


class Symmetries(NamedTuple):
    """Under symmetry s, cell i of a board (row by row) shows `cells[s, i]`, and action a stands for `actions[s, a]`."""

    cells: np.ndarray
    actions: np.ndarray


@dataclasses.dataclass(frozen=True)
class Specs:
    """All that an agent may know of an environment."""

    observation: ObservationSpec
    action: specs.Array
    action_repeat: int = 1
    turns_alternate: bool = True
    simulator: Env | None = dataclasses.field(default=None, compare=False, repr=False)  # an `Env` itself, not a pool

    @property
    def has_two_players(self) -> bool:
        return lookup(self.observation, TO_PLAY) is not None

    @property
    def allows_matches(self) -> bool:
        """Whether this is a game of two players that shows its legal moves and can be simulated."""
        return (
            self.has_two_players and self.simulator is not None and lookup(self.observation, LEGAL_ACTIONS) is not None
        )

    @classmethod
    def of(cls, env: Env | Pool) -> "Specs":
        optional = ("action_repeat", "turns_alternate")
        declared = {name: getattr(env, name) for name in optional if hasattr(env, name)}
        return cls(env.observation_spec(), env.action_spec(), **declared, simulator=env if is_env(env) else None)


def lookup(observation: Any, key: str) -> Any:
    """The entry `key` of an observation or of its spec, or None if there is no such entry."""
    return observation.get(key) if isinstance(observation, Mapping) else None
