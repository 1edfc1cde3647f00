"""Playing whole episodes without learning."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import Mesh

from ...agents.protocols import Agent, acted_in
from ..config.run_config import RunConfig
from . import hosts
from .clock import Clock
from .machine import make_collector
from .programs import Seeds
from .scoreboard import Episode, Scoreboard

MAX_ENVS = 256
CHUNK = 16


class Evaluator:
    """Each environment plays one episode. Taking the first to finish would favour short ones."""

    def __init__(self, config: RunConfig, agent: Agent, episodes: int, mesh: Mesh, clock: Clock) -> None:
        env = acted_in(agent, config.env.build(config.settings["env"].for_evaluation()))
        rounds = math.ceil(episodes / MAX_ENVS)
        self._envs = math.ceil(episodes / rounds / mesh.size) * mesh.size
        self._episodes, self._limit, self._clock = episodes, config.loop.eval_limit, clock
        self._collector = make_collector(agent, env, "eval", self._envs, CHUNK, mesh, Seeds(1, clock))

    def __call__(self, params: Any, key: jax.Array, between_chunks: Callable[[], None] = lambda: None) -> list[Episode]:
        episodes: list[Episode] = []
        with self._clock.timing("evaluating"), contextlib.closing(self._collector):
            while len(episodes) < self._episodes:
                wanted = min(self._envs, self._episodes - len(episodes))
                episodes += self._play(params, jax.random.fold_in(key, len(episodes)), wanted, between_chunks)
        return episodes

    def _play(self, params: Any, key: jax.Array, wanted: int, between_chunks: Callable[[], None]) -> list[Episode]:
        actor: Any
        actor, board = self._collector.start(hosts.key_on(self._collector.mesh, key)), Scoreboard(self._envs)
        finished: dict[int, Episode] = {}
        for ticks in range(0, self._limit, CHUNK):
            actor, _, tallies = self._collector.collect(params, actor)
            for episode in board.record(jax.tree.map(lambda x, left=self._limit - ticks: x[0, :left], tallies)):
                finished.setdefault(episode.env, episode)
            if all(env in finished for env in range(wanted)):
                break
            between_chunks()
        return [finished.get(env) or board.episode(env) for env in range(wanted)]
