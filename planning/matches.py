"""Matches between two players of a game, and what they say about strength."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ..envs.protocols import LAST, LEGAL_ACTIONS, TO_PLAY, Env
from ..envs.timesteps import standardise, start
from .search.rollouts import only_legal, rollout_mcts

Z_95 = 1.959964


class Player(Protocol):
    """Plays a batch of games. It is shown every position and every move, the other player's too."""

    def init_memory(self, env_index: jax.Array) -> Any: ...

    def move(
        self, params: Any, key: jax.Array, memory: Any, state: Any, timestep: TimeStep
    ) -> tuple[jax.Array, Any]: ...

    def remember(self, memory: Any, action: jax.Array) -> Any: ...


@dataclasses.dataclass(frozen=True)
class Memoryless:
    """A player given by `choose(params, key, states, time steps) -> actions`."""

    choose: Callable[[Any, jax.Array, Any, Any], jax.Array]

    def init_memory(self, env_index: jax.Array) -> None:
        return None

    def move(self, params: Any, key: jax.Array, memory: Any, state: Any, timestep: TimeStep) -> tuple[jax.Array, Any]:
        return self.choose(params, key, state, timestep), memory

    def remember(self, memory: Any, action: jax.Array) -> Any:
        return memory


def random_moves(key: jax.Array, observation: Any) -> jax.Array:
    return jax.random.categorical(key, only_legal(jnp.zeros(observation[LEGAL_ACTIONS].shape), observation))


def random_player() -> Memoryless:
    return Memoryless(lambda params, key, state, timestep: random_moves(key, timestep.observation))


def mcts_player(env: Env, rollouts: int) -> Memoryless:
    return Memoryless(lambda params, key, state, timestep: rollout_mcts(env, key, state, timestep, rollouts))


class _Games(NamedTuple):
    moves: jax.Array
    state: Any
    timestep: TimeStep
    memories: tuple[Any, ...]
    result: jax.Array


def play_match(
    env: Env, players: tuple[Player, Player], params: tuple[Any, Any], key: jax.Array, pairs: int, opening: int = 0
) -> jax.Array:
    """The first player's `[2, pairs]` returns: starting the game, and then replying.

    The first `opening` moves are random and the same in both games of a pair, so that fixed players vary.
    """
    start_key, key = jax.random.split(key)

    def play(colour: jax.Array, games: _Games) -> _Games:
        opening_key, step_key, *keys = jax.random.split(jax.random.fold_in(key, games.moves), 4)
        ours, playing = games.timestep.observation[TO_PLAY] == colour, games.timestep.step_type != LAST
        action, memories = random_moves(opening_key, games.timestep.observation), []
        for index, (player, to_move) in enumerate(zip(players, (ours, ~ours), strict=True)):
            move = functools.partial(player.move, params[index], keys[index], games.memories[index], games.state)
            needed = to_move & playing & (games.moves >= opening)
            action, memory = _move_where(needed, move, games.timestep, action)
            memories.append(memory)
        state, timestep = jax.vmap(env.step)(games.state, jax.random.split(step_key, pairs), action)
        memories = tuple(player.remember(memory, action) for player, memory in zip(players, memories, strict=True))
        result = games.result + jnp.where(playing, jnp.where(ours, 1, -1) * timestep.reward, 0)
        timestep = standardise(timestep._replace(step_type=jnp.where(playing, timestep.step_type, LAST)))
        return _Games(games.moves + 1, state, timestep, memories, result)

    def with_colour(colour: jax.Array) -> jax.Array:
        state, timestep = jax.vmap(functools.partial(start, env))(jax.random.split(start_key, pairs))
        memories = tuple(player.init_memory(jnp.arange(pairs)) for player in players)
        games = _Games(jnp.int32(0), state, timestep, memories, jnp.zeros(pairs))
        return jax.lax.while_loop(
            lambda at: (at.timestep.step_type != LAST).any(), functools.partial(play, colour), games
        ).result

    return jax.lax.map(with_colour, jnp.arange(2))


def _move_where(needed: jax.Array, move: Callable[..., Any], timestep: TimeStep, others: jax.Array) -> tuple[Any, Any]:
    """A player who has no move to make only updates its memory: the compiler drops the search that nobody reads."""

    def moving() -> tuple[jax.Array, Any]:
        action, memory = move(timestep)
        return jnp.where(needed, action, others), memory

    return jax.lax.cond(needed.any(), moving, lambda: (others, move(timestep)[1]))


@dataclasses.dataclass(frozen=True)
class Record:
    """A player's results against one opponent."""

    wins: int
    draws: int
    losses: int

    @classmethod
    def of(cls, returns: Any) -> "Record":
        return cls(*(int(np.sum(np.sign(returns) == sign)) for sign in (1, 0, -1)))

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def elo(self) -> float:
        """How far the player is rated above the opponent."""
        return elo_difference(self.score)

    @property
    def elo_interval(self) -> tuple[float, float]:
        """95%, from Wilson's interval of the score. That stays honest at 100%, and is cautious where many are drawn."""
        spread = Z_95**2 / self.games
        middle = (self.score + spread / 2) / (1 + spread)
        half = math.sqrt(spread * self.score * (1 - self.score) + spread**2 / 4) / (1 + spread)
        return elo_difference(round(middle - half, 12)), elo_difference(round(middle + half, 12))


def elo_difference(score: float) -> float:
    return 400 * math.log10(score / (1 - score)) if 0 < score < 1 else math.copysign(math.inf, score - 0.5)
