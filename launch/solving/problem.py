"""An MDP with the names and the layout that its source gave it."""

import dataclasses
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ...envs.tabular.mdp import TabularMDP


@dataclasses.dataclass(frozen=True)
class Problem:
    mdp: "TabularMDP"
    state_names: Sequence[int | str] | None = None
    action_names: Sequence[int | str] | None = None
    action_numbers: np.ndarray | None = None  # [S, A], if each state has its own selection from `action_names`
    symbols: np.ndarray | None = None  # [height, width], if it is a grid. States are its cells that are not `#`.
    starts: Any = ()

    def states(self) -> list[int | str]:
        return list(self.state_names or range(self.mdp.num_states))

    def actions(self, policy: np.ndarray) -> list[int | str]:
        """What the source calls each state's action."""
        if self.action_numbers is not None:
            policy = self.action_numbers[np.arange(len(policy)), policy]
        return [self.action_names[action] for action in policy.tolist()] if self.action_names else policy.tolist()

    def with_state_names(self, message: str) -> str:
        """A solver's message, with `state 3` as the source calls it."""
        return re.sub(r"\bstate (\d+)", lambda match: f"state {self.states()[int(match[1])]!r}", message)

    def grid(self, per_state: Any, fill: Any) -> np.ndarray:
        assert self.symbols is not None
        grid = np.full(self.symbols.shape, fill, np.result_type(np.asarray(per_state), np.asarray(fill)))
        grid[self.symbols != "#"] = per_state
        return grid
