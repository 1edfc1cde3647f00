"""Using a trained agent from Python. Nothing here changes its folder.

`simulations` replaces the number that the agent trained with. `agent` and `env` give again the objects of a run
that have no importable name.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .storage.folder import RunFolder
from .trained_run import OPPONENTS, PICTURES, VIDEOS, Location, TrainedRun
from .user_files import new_file

if TYPE_CHECKING:
    from ..agents.dreamer.open_loop import Rollouts
    from ..planning.matches import Record
    from .policy import Policy


def load_policy(
    directory: Location, *, seed: int = 0, simulations: int | None = None, agent: Any = None, env: Any = None
) -> "Policy":
    """The run's latest policy: `action = policy(observation)`.

    It loads no replay, and makes the environment only if the agent searches it.
    """
    return TrainedRun(directory, seed, simulations=simulations, agent=agent, env=env).policy


def load_world_model(directory: Location, *, agent: Any = None, seed: int = 0) -> "Rollouts":
    """A Dreamer run's latest world model: `state = model.observe(...)`, then `model.imagine(state, actions)`."""
    return load_policy(directory, agent=agent, seed=seed).world_model()


def evaluate(directory: Location, *, episodes: int | None = None, seed: int = 0, **options: Any) -> dict[str, Any]:
    """Plays whole episodes with the run's latest policy. `options` are `load_policy`'s, here and below."""
    return TrainedRun(directory, seed, **options).evaluate(episodes)


def match(
    directory: Location,
    against: Sequence[str | Location] = OPPONENTS,
    *,
    games: int = 200,
    opening: int | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, "Record"]:
    """Wins, draws, losses and Elo against each opponent, over `games` with both colours alike.

    Args:
        against: `random`, `mcts` or `mcts:ROLLOUTS`, `past` for the run's snapshots, another run's folder, or a
            stage of AlphaGo: `supervised`, `rollout`, `reinforced` or `value`.
        opening: random moves that start each pair of games. By default 2 against a network, and else 0.
    """
    names = [os.fspath(each) for each in ([against] if isinstance(against, str | os.PathLike) else against)]
    return TrainedRun(directory, seed, **options).match(names, games, opening)


def play(directory: Location, *, second: bool = False, seed: int = 0, **options: Any) -> None:
    """One game in the terminal, against the run's latest policy."""
    TrainedRun(directory, seed, **options).play(second)


def film(directory: Location, file: Location, *, seed: int = 0, **options: Any) -> None:
    """Writes one episode, or its first 5,000 steps, as a `.gif` or a `.webp`."""
    TrainedRun(directory, seed, **options).film(new_file(file, VIDEOS))


def draw_search(directory: Location, file: Location, *, seed: int = 0, **options: Any) -> None:
    """Draws the tree that the policy searches at the start of an episode."""
    TrainedRun(directory, seed, **options).draw_search(new_file(file, PICTURES))


def export(directory: Location, file: Location, **options: Any) -> None:
    """Writes the policy, search included, as a `jax.export` of `(state, observation, reward) -> (action, state)`."""
    path, policy = new_file(file), load_policy(directory, **options)

    from .exporting import export_policy

    export_policy(policy, path)


def export_replay(directory: Location, file: Location) -> int:
    """Writes the steps in the run's replay as a data set, and returns how many."""
    path, folder = new_file(file), RunFolder(directory)
    folder.read_config()

    from .storage import datasets

    return datasets.export(folder, path)
