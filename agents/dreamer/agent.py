"""The one agent of the Dreamer family, assembled from parts."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from dm_env import TimeStep

from ...envs.protocols import FIRST, LAST, LEGAL_ACTIONS, lookup
from ..networks.actions import Actions
from ..networks.inputs import senses
from ..protocols import ActingParams, Batch, LearnInfo, Mode, Steps
from ..replay import Sampling
from .actor_critic import ActorCritic
from .codecs import split_specs
from .diagnostics import comparison_videos, errors_by_depth
from .exploration import Noisy, Sampled
from .open_loop import Rollouts
from .planner import LatentModel, Planner
from .rssm import State
from .starts import StoredStart, ZeroStart
from .world_model import Sequence, WorldModel


class DreamerState(NamedTuple):
    params: Any
    averages: Any
    optimizer: Any
    updates: jax.Array


class Memory(NamedTuple):
    state: State
    action: jax.Array


class Noise(NamedTuple):
    """All the randomness of an update."""

    posterior: jax.Array
    behaviour: Any


@dataclasses.dataclass(frozen=True)
class Dreamer:
    """Learns a world model from replayed sequences, and a behaviour inside that model."""

    world: WorldModel
    behaviour: ActorCritic | Planner
    actions: Actions
    exploration: Sampled | Noisy
    start: StoredStart | ZeroStart
    sampling: Sampling
    weights: Mapping[str, float]  # of each loss, by its name up to any slash; one that is absent is not computed
    optimizer: optax.GradientTransformation
    image_bits: int = 8

    def init(self, key: jax.Array) -> DreamerState:
        world_key, behaviour_key = jax.random.split(key)
        observation = {name: spec.generate_value()[None] for name, spec in self.world.encoder.inputs.items()}
        state, action = self.init_memory(jnp.arange(1))
        behaviour, averages = self.behaviour.init(behaviour_key, state)
        params = self.world.init(world_key, jax.tree.map(jnp.asarray, observation), action) | behaviour
        return DreamerState(params, averages, self.optimizer.init(params), jnp.int32(0))

    def acting_params(self, state: DreamerState) -> ActingParams:
        return ActingParams(state.params, state.updates)

    def init_memory(self, env_index: jax.Array) -> Memory:
        return Memory(self.world.rssm.zero_state(len(env_index)), jnp.zeros((len(env_index), self.actions.size)))

    def act(
        self, params: ActingParams, key: jax.Array, memory: Memory, timestep: TimeStep, mode: Mode
    ) -> tuple[jax.Array, Memory, Any]:
        state_key, action_key = jax.random.split(key)
        observation, legal = self.perceive(timestep.observation), lookup(timestep.observation, LEGAL_ACTIONS)
        state = self.world.observe(params.params, state_key, *memory, observation, timestep.step_type == FIRST)

        def choose(key: jax.Array, greedy: bool) -> jax.Array:
            return self.behaviour.act(params.params, key, state, legal, greedy)

        action = self.actions.decode(self.exploration(action_key, choose, legal, params.updates, mode))
        return action, self.remember(memory._replace(state=state), action), self.start.store(state)

    def remember(self, memory: Memory, action: jax.Array) -> Memory:
        return memory._replace(action=self.actions.encode(action))

    def relabel(self, state: DreamerState, key: jax.Array, batch: Batch) -> Batch:
        return batch

    def learn(self, state: DreamerState, key: jax.Array, batch: Batch) -> tuple[DreamerState, LearnInfo]:
        sequence = self._sequence(batch.steps)
        posterior_key, behaviour_key = jax.random.split(key)
        noise = Noise(
            self.world.rssm.latent.noise(posterior_key, sequence.reward.shape),
            self.behaviour.noise(behaviour_key, sequence.reward.size),
        )
        gradients, (posterior, averages, metrics) = jax.grad(dreamer_loss, has_aux=True)(
            state.params, self, state.averages, sequence, noise
        )
        changes, optimizer = self.optimizer.update(gradients, state.optimizer, state.params)
        params, updates = optax.apply_updates(state.params, changes), state.updates + 1
        averages = self.behaviour.after_update(params, averages, updates)
        metrics["gradient_norm"] = optax.tree.norm(gradients)
        info = LearnInfo(metrics, extras=_swap_time(self.start.store(posterior)))
        return DreamerState(params, averages, optimizer, updates), info

    def diagnostics(self, state: DreamerState, key: jax.Array, batch: Batch) -> dict[str, jax.Array]:
        return errors_by_depth(self.world, state.params, key, self._sequence(batch.steps))

    def videos(self, state: DreamerState, key: jax.Array, batch: Batch) -> dict[str, jax.Array]:
        """For each image: the truth, an open-loop prediction and their difference."""
        if not split_specs(self.world.encoder.inputs)[0]:
            return {}
        return comparison_videos(self.world, state.params, key, self._sequence(batch.steps))

    def rollouts(self, params: ActingParams, key: jax.Array) -> Rollouts:
        return Rollouts(LatentModel(self.world, self.actions), params.params, self.perceive, key)

    def perceive(self, observation: Any) -> dict[str, jax.Array]:
        """What the world model reads and reconstructs."""
        observation, step = senses(observation), 2 ** (8 - self.image_bits)
        images, _ = split_specs(self.world.encoder.inputs)
        return observation | {key: observation[key] // step * step for key in images}

    def _sequence(self, steps: Steps) -> Sequence:
        """Time first. The context step gives the start state and the first action, and has no loss."""
        timestep, action, extras = _swap_time(steps)
        is_last = timestep.step_type == LAST
        return Sequence(
            observation=self.perceive(jax.tree.map(lambda x: x[1:], timestep.observation)),
            action=self.actions.encode(action[:-1]),
            reward=timestep.reward[1:],
            is_first=is_last[:-1],
            is_last=is_last[1:],
            continues=timestep.discount[1:],
            start=self.start.load(jax.tree.map(lambda x: x[0], extras), is_last.shape[1]),
        )


def dreamer_loss(params: Any, agent: Dreamer, averages: Any, sequence: Sequence, noise: Noise) -> tuple[jax.Array, Any]:
    """The weighted sum of the means of the world model's terms and the behaviour's."""
    filtered = agent.world.filter(params, sequence, noise.posterior)
    losses, averages, metrics = agent.behaviour.losses(params, averages, sequence, filtered.states, noise.behaviour)
    losses |= agent.world.losses(params, sequence, filtered)
    weights = {name: agent.weights.get(name.partition("/")[0], 0) for name in losses}
    means = {name: loss.mean() for name, loss in losses.items() if weights[name]}
    total = jnp.stack([weights[name] * mean for name, mean in means.items()]).sum()
    metrics |= {f"loss/{name}": mean for name, mean in means.items()} | {"loss/total": total}
    return total, (filtered.states, averages, metrics)


def _swap_time(tree: Any) -> Any:
    return jax.tree.map(lambda x: jnp.swapaxes(x, 0, 1), tree)
