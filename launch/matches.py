"""Matches of a run's policy against random play, rollout MCTS, its own past and other runs."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..agents.players import AgentPlayer
from ..agents.protocols import HasPlayers
from ..envs.errors import UsageError, unknown
from ..envs.protocols import Specs, is_env
from ..envs.revealed import Revealed
from ..planning.matches import Player, Record, mcts_player, play_match, random_player
from .policy import Policy
from .storage import snapshots
from .storage.specs import same_specs, specs_to_json

DEFAULT_ROLLOUTS = 100
MAX_ROLLOUTS = 30_000
MAX_PAIRS = 256  # played at once
FIXED_OPENING = 2  # random moves, against an opponent who would always play the same game


def allows_matches(env: Any) -> bool:
    return is_env(env) and Specs.of(env).allows_matches


def play_matches(
    policy: Policy,
    env: Any,
    against: Sequence[str],
    games: int,
    opening: int | None,
    seed: int,
    load: Callable[[str], Policy],
) -> dict[str, Record]:
    if not allows_matches(env):
        raise UsageError("matches need a game of two players on the device, such as pgx/connect_four.")
    opponents = [each for name in against for each in _opponents(name, policy, env, load)]
    if not opponents:
        raise UsageError(f"{policy.folder.path} has no snapshots to play against. loop.snapshot_every keeps them.")
    pairs = -(-games // 2)
    at_once = -(-pairs // -(-pairs // MAX_PAIRS))
    compiled, records = {}, {}
    for name, player, params, varies in opponents:
        if id(player) not in compiled:
            moves = (0 if varies else FIXED_OPENING) if opening is None else opening
            players = AgentPlayer(policy.agent), player
            compiled[id(player)] = jax.jit(
                functools.partial(play_match, Revealed(env), players, pairs=at_once, opening=moves)
            )
        keys = jax.random.split(jax.random.key(np.uint32(seed)), -(-pairs // at_once))
        returns = np.concatenate([compiled[id(player)]((policy.params, params), key) for key in keys], axis=1)
        records[name] = Record.of(returns[:, :pairs])
    return records


def _opponents(
    name: str, policy: Policy, env: Any, load: Callable[[str], Policy]
) -> Iterator[tuple[str, Player, Any, bool]]:
    """The name, the player, its parameters, and whether its play varies by itself."""
    own = policy.agent.players() if isinstance(policy.agent, HasPlayers) else {}
    if name.lower() == "random":
        yield "random", random_player(), None, True
    elif found := re.fullmatch(r"mcts(?::(\d+))?", name.lower()):
        if not 1 <= (rollouts := int(found[1] or DEFAULT_ROLLOUTS)) <= MAX_ROLLOUTS:
            raise UsageError(f"mcts takes from 1 to {MAX_ROLLOUTS:,} rollouts, not {rollouts:,}.")
        yield f"mcts:{rollouts}", mcts_player(env, rollouts), None, True
    elif name.lower() == "past":
        player, directory = AgentPlayer(policy.agent), policy.folder.snapshots
        for steps in snapshots.kept(directory):
            yield f"step {steps:,}", player, snapshots.load(directory, steps, policy.params), False
    elif name.lower() in own:
        yield name.lower(), own[name.lower()], policy.params, False
    elif Path(name).expanduser().is_dir():
        other = load(name)
        if not any(same_specs(specs_to_json(other.specs), Specs.of(each)) for each in (env, Revealed(env))):
            raise UsageError(f"{name} was trained on another game.")
        yield name, AgentPlayer(other.agent), other.params, False
    else:
        raise unknown("opponent", name, ["random", "mcts:1000", "past", *own])
