"""AlphaGo's pipeline as one agent. The count of updates says which stage acts and which learns."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from dm_env import TimeStep

from ....envs.protocols import FIRST, LAST, LEGAL_ACTIONS, TO_PLAY
from ....envs.revealed import Revealed
from ....planning.matches import Memoryless, random_moves
from ....planning.vmapped import least
from ...protocols import Batch, LearnInfo, Mode, Steps
from ...replay import Prioritised, Sampling
from ..search import Decision, Position, Search
from ..targets import episode_end, n_step_returns
from .game_files import NO_MOVE
from .networks import Networks, Params
from .settings import AlphaGoSettings
from .teachers import Teacher

SUPERVISED, REINFORCE, VALUE = range(3)
UNUSED = -1


class AlphaGoState(NamedTuple):
    params: Params
    snapshots: Any  # [snapshots, ...] of the reinforced policy
    optimizer: Params
    updates: jax.Array


class Game(NamedTuple):
    """The acting memory."""

    lot: jax.Array  # drawn once a game. It picks the recorded game, the opponent, the colour and the random move.
    moves: jax.Array


class Lesson(NamedTuple):
    """The extras."""

    stage: jax.Array  # the one that should learn from this step, or UNUSED
    to_play: jax.Array


@dataclasses.dataclass(frozen=True)
class AlphaGo:
    """Training never searches. Evaluation does, with all four networks."""

    settings: AlphaGoSettings
    simulator: Revealed
    networks: Networks
    teacher: Teacher
    search: Search

    offline_obstacle = "it learns from its own games. Give it recorded ones with --agent.games."

    @property
    def sampling(self) -> Sampling:
        lessons = Prioritised(lambda steps: steps.extras.stage[:, 0] != UNUSED, importance_exponent=0, floor=1e-6)
        return Sampling(self.settings.batch_size, self.settings.longest_game + 1, observed=1, sampler=lessons)

    def stage(self, updates: jax.Array) -> jax.Array:
        first, second = self.settings.supervised_updates, self.settings.reinforce_updates
        return jnp.sum(least(updates) >= jnp.array([first, first + second]), dtype=jnp.int8)

    def init(self, key: jax.Array) -> AlphaGoState:
        params = self.networks.init(key)
        snapshots = jax.tree.map(lambda x: jnp.stack([x] * self.settings.snapshots), params.reinforced)
        return AlphaGoState(params, snapshots, Params(*map(optax.scale_by_adam().init, params)), jnp.int32(0))

    def acting_params(self, state: AlphaGoState) -> AlphaGoState:
        return state._replace(optimizer=None)

    def init_memory(self, env_index: jax.Array) -> Game:
        return Game(jnp.zeros_like(env_index), jnp.zeros_like(env_index))

    def players(self) -> dict[str, Memoryless]:
        return self.networks.players()

    def act(
        self, params: AlphaGoState, key: jax.Array, memory: Game, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Game, Lesson]:
        (lot_key, key), observation, first = jax.random.split(key), timestep.observation, timestep.step_type == FIRST
        lot = jnp.where(first, jax.random.randint(lot_key, first.shape, 0, 2**30), memory.lot)
        game, stage = Game(lot, jnp.where(first, 0, memory.moves + 1)), self.stage(params.updates)
        if mode == "eval":
            action, teaches = self._search(params, key, timestep).action, False
        else:
            ways = self._imitate, self._meet_a_snapshot, self._stumble_once
            action, teaches = jax.lax.switch(stage, ways, params, key, game, timestep)
        stage = jnp.where(teaches & (timestep.step_type != LAST), stage, UNUSED)
        return action, game, Lesson(stage, observation[TO_PLAY].astype(jnp.int8))

    def search_tree(self, params: AlphaGoState, key: jax.Array, memory: Game, timestep: TimeStep) -> Any:
        return self._search(params, key, timestep).tree

    def _search(self, state: AlphaGoState, key: jax.Array, timestep: TimeStep) -> Decision:
        observation = timestep.observation
        tree = self.networks.tree(self.settings.prior_temperature, self.settings.rollout_share)
        root_key, search_key = jax.random.split(key)
        root = tree.root(state.params, root_key, jax.vmap(self.simulator.state_of)(observation), timestep)
        position = Position(state.params, root, tree.recurrent, observation[LEGAL_ACTIONS] == 0)
        return self.search(search_key, position, state.updates, "eval")

    def _imitate(self, state: AlphaGoState, key: jax.Array, game: Game, timestep: TimeStep) -> tuple[Any, Any]:
        """The teacher plays. Where its record stops short, random moves end the game."""
        observation = timestep.observation
        shown = self.teacher(key, jax.vmap(self.simulator.state_of)(observation), timestep, game.lot, game.moves)
        return jnp.where(shown == NO_MOVE, random_moves(key, observation), shown), shown != NO_MOVE

    def _meet_a_snapshot(self, state: AlphaGoState, key: jax.Array, game: Game, timestep: TimeStep) -> tuple[Any, Any]:
        observation = timestep.observation
        past = jax.vmap(self.networks.policy, (0, None))(state.snapshots, observation)
        theirs = past[game.lot // 2 % len(past), jnp.arange(len(game.lot))]
        ours = observation[TO_PLAY] == game.lot % 2
        logits = jnp.where(ours[:, None], self.networks.policy(state.params.reinforced, observation), theirs)
        return jax.random.categorical(key, logits), ours

    def _stumble_once(self, state: AlphaGoState, key: jax.Array, game: Game, timestep: TimeStep) -> tuple[Any, Any]:
        """The supervised policy, one random move, then the reinforced one. Only the position after that move counts."""
        since, observation = game.moves - game.lot % self.settings.longest_game, timestep.observation
        before, after = (
            self.networks.policy(p, observation) for p in (state.params.supervised, state.params.reinforced)
        )
        action = jax.random.categorical(key, jnp.where(since[:, None] < 0, before, after))
        return jnp.where(since == 0, random_moves(key, observation), action), since == 1

    def relabel(self, state: AlphaGoState, key: jax.Array, batch: Batch) -> Batch:
        """The outcome for the player to move, and whether it is known. A game cut short by a time limit has none."""

        def outcome(window: Steps) -> tuple[jax.Array, jax.Array]:
            longest = self.settings.longest_game
            terminated = window.timestep.discount[jnp.minimum(episode_end(window), longest)] == 0
            return n_step_returns(window, jnp.zeros(1), longest, 1.0)[0], terminated

        return batch._replace(labels=jax.vmap(outcome)(batch.steps))

    def learn(self, state: AlphaGoState, key: jax.Array, batch: Batch) -> tuple[AlphaGoState, LearnInfo]:
        root, stage = jax.tree.map(lambda x: x[:, 0], batch.steps), self.stage(state.updates)
        outcome, ended = batch.labels
        counts = (root.extras.stage == stage) & (ended | (stage == SUPERVISED))
        networks, observation = self.networks, root.timestep.observation

        def surprise(policy: Any, params: Any) -> jax.Array:
            return optax.softmax_cross_entropy_with_integer_labels(policy(params, observation), root.action)

        losses = {
            "supervised": functools.partial(surprise, networks.policy),
            "rollout": functools.partial(surprise, networks.rollout),
            "reinforced": lambda params: outcome * surprise(networks.policy, params),
            "value": lambda params: (networks.value(params, observation) - outcome) ** 2,
        }

        def train(names: tuple[str, ...], rate: float, state: AlphaGoState) -> tuple[AlphaGoState, Any]:
            metrics = {f"loss/{name}": jnp.float32(0) for name in losses}
            for name in names:
                state, metrics[f"loss/{name}"] = _descend(state, name, losses[name], counts, rate)
            return state, metrics

        rate = self.settings.learning_rate
        stages = (("supervised", "rollout"), rate), (("reinforced",), self.settings.reinforce_rate), (("value",), rate)
        state, metrics = jax.lax.switch(stage, [functools.partial(train, *each) for each in stages], state)
        # A policy gradient is right only for the policy that played, so each of its moves teaches once.
        again = counts & (stage != REINFORCE)
        extras = jax.tree.map(lambda x: x[:, None], root.extras._replace(stage=jnp.where(again, stage, UNUSED)))
        return self._hand_down(state, stage), LearnInfo(metrics | {"stage": stage}, again, extras)

    def diagnostics(self, state: AlphaGoState, key: jax.Array, batch: Batch) -> dict[str, jax.Array]:
        outcome, ended = self.relabel(state, key, batch).labels
        root = jax.tree.map(lambda x: x[:, 0], batch.steps)
        counts = ended & (root.extras.stage == VALUE)
        predicted = self.networks.value(state.params.value, root.timestep.observation)
        return {"value/predicted": predicted.mean(where=counts), "value/target": outcome.mean(where=counts)}

    def _hand_down(self, state: AlphaGoState, stage: jax.Array) -> AlphaGoState:
        """The reinforced policy starts as the supervised one. Snapshots follow it, each up to its own moment."""
        settings, params = self.settings, state.params
        reinforced = optax.tree.where(stage == SUPERVISED, params.supervised, params.reinforced)
        frozen_at = (
            settings.supervised_updates
            + jnp.arange(settings.snapshots) * settings.reinforce_updates // settings.snapshots
        )
        snapshots = jax.vmap(optax.tree.where, (0, None, 0))(state.updates < frozen_at, reinforced, state.snapshots)
        return AlphaGoState(params._replace(reinforced=reinforced), snapshots, state.optimizer, state.updates + 1)


def _descend(state: AlphaGoState, name: str, losses: Any, counts: jax.Array, rate: float) -> tuple[AlphaGoState, Any]:
    """One step of Adam for the network called `name`, and its mean loss."""
    params = getattr(state.params, name)
    loss, gradients = jax.value_and_grad(lambda params: jnp.where(counts, losses(params), 0).mean())(params)
    changes, optimizer = optax.scale_by_adam().update(gradients, getattr(state.optimizer, name))
    params = state.params._replace(**{name: optax.tree.add_scale(params, -rate, changes)})
    return state._replace(params=params, optimizer=state.optimizer._replace(**{name: optimizer})), loss
