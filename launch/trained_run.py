"""A run that is opened for use. `trained.py` has the public functions over it.

JAX is imported only once the arguments are known to be right, so that a mistake is answered at once.
"""

import dataclasses
import functools
import os
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..envs.errors import UsageError
from .config.overrides import override
from .config.run_config import RunConfig, check_seed, needs_simulator, stored_config
from .storage.folder import RunFolder

if TYPE_CHECKING:
    from ..planning.matches import Record
    from .policy import Policy

Location = str | os.PathLike[str]
OPPONENTS = ("random", "mcts", "past")
VIDEOS, PICTURES = (".gif", ".webp"), (".png", ".svg", ".pdf")


class TrainedRun:
    """Its policy and its environment are each made once, when first needed."""

    def __init__(
        self, directory: Location, seed: int = 0, *, simulations: int | None = None, agent: Any = None, env: Any = None
    ) -> None:
        check_seed(seed)
        self._folder, self._seed, self._simulations = RunFolder(directory), seed, simulations
        self._stored, self._own_agent, self._own_env = self._folder.read_config(), agent, env

    @functools.cached_property
    def policy(self) -> "Policy":
        config = self._config if needs_simulator(self._stored["specs"]) else self._config_without_env()
        if self._simulations is not None:
            if not hasattr(config.settings["agent"], "simulations"):
                raise UsageError(f"{config.agent.name} does not search a tree, so it has no simulations to set.")
            settings = override(config.settings, {"agent.simulations": self._simulations})
            config = dataclasses.replace(config, settings=settings)

        from .policy import Policy

        return Policy(self._folder, config, self._stored["specs"], self._seed)

    @property
    def env(self) -> Any:
        return self._config.env.build(self._config.settings["env"].for_evaluation())

    @property
    def allows_matches(self) -> bool:
        from .matches import allows_matches

        return allows_matches(self.env)

    def evaluate(self, episodes: int | None) -> dict[str, Any]:
        check_counts(episodes=episodes)
        config = self._config
        played = self.policy.play(config, episodes or max(1, config.loop.eval_episodes), self._seed)
        returns = [episode.score for episode in played]
        return {
            "mean_return": statistics.fmean(returns),
            "std_return": statistics.pstdev(returns),
            "mean_length": statistics.fmean(episode.length for episode in played),
            "episodes": len(played),
            "agent_steps": self.policy.agent_steps,
            "returns": returns,
        }

    def match(self, against: Sequence[str], games: int, opening: int | None) -> dict[str, "Record"]:
        check_counts(games=games, opening=opening)

        from .matches import play_matches

        return play_matches(
            self.policy, self.env, against, games, opening, self._seed, lambda at: TrainedRun(at).policy
        )

    def play(self, second: bool) -> None:
        from . import terminal_game

        terminal_game.play(self.policy, self.env, second, self._seed)

    def film(self, path: Path) -> None:
        from .filming import write_video

        write_video(self.policy, self.env, path, self._seed)

    def draw_search(self, path: Path) -> None:
        from .filming import episode
        from .tree_picture import draw_search_tree

        opening = next(episode(self.policy, self.policy.env or self.env, self._seed))
        draw_search_tree(self.policy.search_tree(opening), path)

    @functools.cached_property
    def _config(self) -> RunConfig:
        config = stored_config(self._stored, self._own_agent, self._own_env)
        return dataclasses.replace(config, env=dataclasses.replace(config.env, build=functools.cache(config.env.build)))

    def _config_without_env(self) -> RunConfig:
        """So that a policy loads where its environment is not installed, or has no name."""
        settings = {name: value for name, value in self._stored["settings"].items() if not name.startswith("env.")}
        return stored_config(self._stored | {"settings": settings}, self._own_agent, env=object())


def check_counts(episodes: int | None = None, games: int | None = None, opening: int | None = None) -> None:
    for name, count, least in ("episodes", episodes, 1), ("games", games, 2), ("opening", opening, 0):
        if count is not None and count < least:
            raise UsageError(f"{name} must be at least {least}, not {count}.")
