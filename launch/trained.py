"""Using a trained agent from Python. Nothing here changes its folder.

`simulations` replaces the number that the agent trained with. `agent` and `env` give again the objects of a run
that have no importable name.
"""

import dataclasses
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
    from ..agents.dreamer.open_loop import Rollouts
    from ..planning.matches import Record
    from .policy import Policy

Location = str | os.PathLike[str]
OPPONENTS = ("random", "mcts", "past")


def load_policy(
    directory: Location, *, seed: int = 0, simulations: int | None = None, agent: Any = None, env: Any = None
) -> "Policy":
    """The run's latest policy: `action = policy(observation)`.

    It loads no replay, and makes the environment only if the agent searches it.
    """
    folder = RunFolder(directory)
    stored = folder.read_config()
    if not needs_simulator(stored["specs"]):
        settings = {name: value for name, value in stored["settings"].items() if not name.startswith("env.")}
        stored, env = stored | {"settings": settings}, object()
    config = stored_config(stored, agent, env)
    if simulations is not None:
        if not hasattr(config.settings["agent"], "simulations"):
            raise UsageError(f"{config.agent.name} does not search a tree, so it has no simulations to set.")
        config = dataclasses.replace(config, settings=override(config.settings, {"agent.simulations": simulations}))
    check_seed(seed)

    from .policy import Policy

    return Policy(folder, config, stored["specs"], seed)


def load_world_model(directory: Location, *, agent: Any = None, seed: int = 0) -> "Rollouts":
    """A Dreamer run's latest world model: `state = model.observe(...)`, then `model.imagine(state, actions)`."""
    return load_policy(directory, agent=agent, seed=seed).world_model()


def evaluate(directory: Location, *, episodes: int | None = None, seed: int = 0, **options: Any) -> dict[str, Any]:
    """Plays whole episodes with the run's latest policy. `options` are `load_policy`'s, here and below."""
    config = _config(directory, options)
    episodes = max(1, config.loop.eval_episodes) if episodes is None else episodes
    if episodes < 1:
        raise UsageError(f"episodes must be at least 1, not {episodes}.")
    policy = load_policy(directory, seed=seed, **options)
    played = policy.play(config, episodes, seed)
    returns = [episode.score for episode in played]
    return {
        "mean_return": statistics.fmean(returns),
        "std_return": statistics.pstdev(returns),
        "mean_length": statistics.fmean(episode.length for episode in played),
        "episodes": episodes,
        "agent_steps": policy.agent_steps,
        "returns": returns,
    }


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
    if games < 2 or (opening or 0) < 0:
        raise UsageError(f"a match needs at least 2 games and an opening of at least 0, not {games} and {opening}.")
    names = [os.fspath(each) for each in ([against] if isinstance(against, str | os.PathLike) else against)]
    policy, env = _with_environment(directory, seed, options)

    from .matches import play_matches

    return play_matches(policy, env, names, games, opening, seed, load_policy)


def is_a_game(directory: Location) -> bool:
    """Whether the run's environment allows matches."""
    config = _config(directory, {})

    from .matches import allows_matches

    return allows_matches(config.env.build(config.settings["env"]))


def play(directory: Location, *, second: bool = False, seed: int = 0, **options: Any) -> None:
    """One game in the terminal, against the run's latest policy."""
    policy, env = _with_environment(directory, seed, options)

    from . import terminal_game

    terminal_game.play(policy, env, second, seed)


def film(directory: Location, file: Location, *, seed: int = 0, **options: Any) -> None:
    """Writes one episode, or its first 5,000 steps, as a `.gif` or a `.webp`."""
    path, (policy, env) = _new_file(file), _with_environment(directory, seed, options)

    from .filming import write_video

    write_video(policy, env, path, seed)


def draw_search(directory: Location, file: Location, *, seed: int = 0, **options: Any) -> None:
    """Draws the tree that the policy searches at the start of an episode."""
    if (path := _new_file(file)).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"a picture must be a .png, .svg or .pdf, not {path.name}.")
    policy, env = _with_environment(directory, seed, options)

    from .filming import episode
    from .tree_picture import draw_search_tree

    draw_search_tree(policy.search_tree(next(episode(policy, policy.env or env, seed))), path)


def export(directory: Location, file: Location, **options: Any) -> None:
    """Writes the policy, search included, as a `jax.export` of `(state, observation, reward) -> (action, state)`."""
    path, policy = _new_file(file), load_policy(directory, **options)

    from .exporting import export_policy

    export_policy(policy, path)


def export_replay(directory: Location, file: Location) -> int:
    """Writes the steps in the run's replay as a data set, and returns how many."""
    path, folder = _new_file(file), RunFolder(directory)
    folder.read_config()

    from .storage import datasets

    return datasets.export(folder, path)


def _config(directory: Location, options: dict[str, Any]) -> RunConfig:
    return stored_config(RunFolder(directory).read_config(), options.get("agent"), options.get("env"))


def _with_environment(directory: Location, seed: int, options: dict[str, Any]) -> tuple["Policy", Any]:
    config = _config(directory, options)
    return load_policy(directory, seed=seed, **options), config.env.build(config.settings["env"].for_evaluation())


def _new_file(file: Location) -> Path:
    path = Path(file).expanduser()
    if path.exists():
        raise UsageError(f"{path} already exists. Choose another name, or remove it.")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {path.parent} to write {path.name} in.")
    return path
