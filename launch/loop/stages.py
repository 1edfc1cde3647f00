"""The stages after collection, as pure functions over the meshes. Both loops are made of these."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from dm_env import TimeStep
from jax.sharding import Mesh

from ...agents.protocols import Agent, Batch, LearnInfo, Steps
from ...agents.replay import Location, Replay, ReplayState
from ...planning.vmapped import least
from .collectors import ACTOR_LAYOUT
from .mesh import SHARED, SPLIT, per_shard, shard_key


class Learner(NamedTuple):
    agent: Any
    key: Any
    updates: Any
    totals: Any  # [metrics], summed since the last line of the log, in the order of their names


class TrainState(NamedTuple):
    learner: Learner
    actor: Any  # an `Actor`, or a list of them for the groups of a pool
    replay: ReplayState


REPLAY_LAYOUT: Any = ReplayState(*(SPLIT, SPLIT, SPLIT, SHARED, SHARED))  # pyright: ignore[reportArgumentType]
STATE_LAYOUT: Any = TrainState(*(SHARED, ACTOR_LAYOUT, REPLAY_LAYOUT))  # pyright: ignore[reportArgumentType]


@dataclasses.dataclass(frozen=True)
class Stages:
    """`replay_mesh` is `mesh` itself, or the host's. Each of its devices samples from its own streams."""

    agent: Agent
    replay: Replay
    mesh: Mesh
    replay_mesh: Mesh

    def add(self, replay: ReplayState, chunk: Steps, following: TimeStep | None) -> ReplayState:
        """`following` is what the environments show after the chunk. Only an online agent needs it."""

        def add_shard(replay: ReplayState, chunk: Steps, following: TimeStep) -> ReplayState:
            replay = self.replay.add(replay, chunk)
            return self.replay.preview(replay, following) if self.replay.sampling.is_online else replay

        add = per_shard(add_shard, self.replay_mesh, (REPLAY_LAYOUT, SPLIT, SPLIT), REPLAY_LAYOUT)
        return add(replay, chunk, following)

    def sample(self, replay: ReplayState, key: jax.Array, updates: jax.Array) -> tuple[ReplayState, Batch, Location]:
        def sample_shard(replay: ReplayState, key: jax.Array) -> tuple[ReplayState, Batch, Location]:
            count = self.replay.sampling.batch_size // self.replay_mesh.size
            return self.replay.dequeue(replay, count), *self.replay.sample(replay, shard_key(key), count)

        sample = per_shard(sample_shard, self.replay_mesh, (REPLAY_LAYOUT, SHARED), (REPLAY_LAYOUT, SPLIT, SPLIT))
        return sample(replay, _update_keys(key, updates)[0])

    def update(self, state: Any, key: jax.Array, updates: jax.Array, batch: Batch) -> tuple[Any, LearnInfo]:
        """Relabels and learns."""

        def relabel_shard(state: Any, key: jax.Array, batch: Batch) -> Batch:
            return self.agent.relabel(state, shard_key(key), batch)

        _, relabel_key, learn_key = _update_keys(key, updates)
        batch = per_shard(relabel_shard, self.mesh, (SHARED, SHARED, SPLIT), SPLIT)(state, relabel_key, batch)
        return self.agent.learn(state, learn_key, batch)

    def learn(self, learner: Learner, batch: Batch) -> tuple[Learner, LearnInfo]:
        """An update whose metrics go into the learner's totals. The rest is returned."""
        state, info = self.update(learner.agent, learner.key, learner.updates, batch)
        totals = learner.totals + jnp.array([info.metrics[name] for name in sorted(info.metrics)], jnp.float32)
        return Learner(state, learner.key, learner.updates + 1, totals), info._replace(metrics={})

    def write_back(self, replay: ReplayState, where: Location, info: LearnInfo) -> ReplayState:
        update = per_shard(self.replay.update, self.replay_mesh, (REPLAY_LAYOUT, SPLIT, SPLIT), REPLAY_LAYOUT)
        return update(replay, where, info)

    def update_until(self, learner: Learner, replay: ReplayState, updates: Any) -> tuple[Learner, ReplayState]:
        """Updates until the learner has done `updates` in all. Needs replay on the learner's mesh."""

        def one_more(carry: tuple[Learner, ReplayState]) -> tuple[Learner, ReplayState]:
            learner, replay = carry
            replay, batch, where = self.sample(replay, learner.key, learner.updates)
            learner, info = self.learn(learner, batch)
            return learner, self.write_back(replay, where, info)

        return jax.lax.while_loop(lambda carry: least(carry[0].updates < updates), one_more, (learner, replay))


def _update_keys(key: jax.Array, updates: jax.Array) -> jax.Array:
    return jax.random.split(jax.random.fold_in(key, updates), 3)
