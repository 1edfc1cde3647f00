"""The commands that use a trained agent."""

import json as json_module
import math
import sys
from typing import Any

from .. import trained
from ..config.overrides import convert
from ..trained_run import OPPONENTS, PICTURES, VIDEOS, TrainedRun, check_counts
from ..user_files import new_file


def evaluate(
    directory: str,
    /,
    episodes: str | None = None,
    seed: str = "0",
    simulations: str | None = None,
    against: tuple[str, ...] = (),
    games: str = "200",
    opening: str | None = None,
    video: str | None = None,
    tree: str | None = None,
    json: bool = False,
) -> None:
    """Play whole episodes with a run's latest policy, and matches if the game has two players.

    Args:
        directory: the run's folder.
        episodes: how many. Default: the run's loop.eval_episodes.
        seed: decides the episodes.
        simulations: in each search. Default: as in training.
        against: random, mcts:ROLLOUTS, past, another run's folder, or a stage of alphago. Default: the first three.
        games: against each opponent, half of them with each colour.
        opening: random moves that start each game. Default: 2 against a network, and else 0.
        video: a .gif or .webp file, for one more episode.
        tree: a .png, .svg or .pdf file, for a picture of the search at that episode's start.
        json: print one JSON object.
    """
    count, match_games = convert("episodes", episodes, int | None), convert("games", games, int)
    opening_moves = convert("opening", opening, int | None)
    check_counts(count, match_games, opening_moves)
    tree_path = None if tree is None else new_file(tree, PICTURES)
    video_path = None if video is None else new_file(video, VIDEOS)
    run = _open(directory, seed, simulations)
    if tree_path:
        run.draw_search(tree_path)
    if video_path:
        run.film(video_path)
    records = run.match(against or OPPONENTS, match_games, opening_moves) if against or run.allows_matches else {}
    result = run.evaluate(count)
    if json:
        matches = {name: _as_json(record) for name, record in records.items()}
        return print(json_module.dumps(result | ({"matches": matches} if matches else {})))
    text = "mean return {mean_return:.2f} ± {std_return:.2f} over {episodes} episodes, at step {agent_steps:,}"
    print(text.format(**result) + ", for the first player in self-play" * bool(records))
    for name, record in records.items():
        low, high = record.elo_interval
        results = f"won {record.wins}, drew {record.draws}, lost {record.losses}"
        print(f"against {name}: {results}; Elo {record.elo:+.0f} (95%: {low:+.0f} to {high:+.0f})")


def play(directory: str, /, second: bool = False, simulations: str | None = None, seed: str = "0") -> None:
    """Play a board game against a run's latest policy.

    Args:
        directory: the run's folder.
        second: let the agent start.
        simulations: in each of its searches. Default: as in training.
        seed: decides anything random.
    """
    _open(directory, seed, simulations).play(second)


def export(directory: str, file: str, /, replay: bool = False, simulations: str | None = None) -> None:
    """Write a run's policy as a file that runs with JAX alone, or its replay as a data set.

    Args:
        directory: the run's folder.
        file: a new file.
        replay: write the data set, for `planax train --data`.
        simulations: in each of the policy's searches. Default: as in training.
    """
    if replay:
        return print(f"Wrote {trained.export_replay(directory, file):,} steps to {file}")
    trained.export(directory, file, simulations=convert("simulations", simulations, int | None))
    print(f"Wrote {file}. Load it with jax.export.deserialize.")


def _open(directory: str, seed: str, simulations: str | None) -> TrainedRun:
    """Loads the policy, and says first which device it is on."""
    run = TrainedRun(directory, convert("seed", seed, int), simulations=convert("simulations", simulations, int | None))
    print(run.policy.device_report(), file=sys.stderr)
    return run


def _as_json(record: Any) -> dict[str, Any]:
    """An Elo without a bound is null, since JSON has no infinity."""
    elo, *interval = (value if math.isfinite(value) else None for value in (record.elo, *record.elo_interval))
    return vars(record) | {"score": record.score, "elo": elo, "elo_interval": interval}
