"""A trained world model in a user's hands: observe an episode's start, then imagine the rest."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...envs.errors import UsageError
from .planner import LatentModel
from .rssm import State
from .world_model import Sequence, merge_time


class Prediction(NamedTuple):
    """`[T, ...]`, for the step after each action. Images are floats on the scale of bytes."""

    observation: Any
    reward: jax.Array
    discount: jax.Array  # gamma times the chance that the episode goes on
    state: State


class Rollouts:
    """A trained world model for one episode at a time. `model` and `params` serve planners and batched use."""

    def __init__(self, model: LatentModel, params: Any, perceive: Callable[[Any], Any], key: jax.Array) -> None:
        self.model, self.params = model, params
        self._perceive, self._key = perceive, key
        self._observe, self._imagine = jax.jit(self._filter), jax.jit(self._predict)

    def observe(self, observations: Any, actions: Any = ()) -> State:
        """The state, as a batch of one, after an episode's first T observations and the T − 1 actions between them."""
        actions, inputs = self._encode(actions), self.model.world.encoder.inputs
        given = observations if isinstance(observations, Mapping) else {"observation": observations}
        for name, spec in inputs.items():
            expected, shape = (len(actions) + 1, *spec.shape), np.shape(given.get(name, ()))
            if shape != expected:
                raise UsageError(f"with {len(actions)} actions, {name} must have shape {expected}, not {shape}.")
        arrays = {name: np.asarray(given[name], spec.dtype) for name, spec in inputs.items()}
        return self._observe(self.params, self._next_key(), arrays, actions)

    def imagine(self, state: State, actions: Any) -> Prediction:
        """One sampled future from `state`, under T of the environment's own actions."""
        return self._imagine(self.params, self._next_key(), state, self._encode(actions))

    def _encode(self, actions: Any) -> jax.Array:
        spec = self.model.actions.spec
        actions = np.asarray(actions, spec.dtype).reshape(len(actions), *spec.shape)
        if hasattr(spec, "num_values") and ((actions < spec.minimum) | (actions > spec.maximum)).any():
            raise UsageError(f"actions must be from {spec.minimum} to {spec.maximum}.")
        return self.model.actions.encode(jnp.asarray(actions))[:, None]

    def _next_key(self) -> jax.Array:
        self._key, key = jax.random.split(self._key)
        return key

    def _filter(self, params: Any, key: jax.Array, observations: Any, actions: jax.Array) -> State:
        world, is_first = self.model.world, (jnp.arange(len(actions) + 1) == 0)[:, None]
        observations = jax.tree.map(lambda x: x[:, None], self._perceive(observations))
        before, unused = jnp.pad(actions, ((1, 0), (0, 0), (0, 0))), jnp.zeros(is_first.shape)
        sequence = Sequence(observations, before, unused, is_first, unused, unused, world.rssm.zero_state(1))
        states = world.filter(params, sequence, world.rssm.latent.noise(key, is_first.shape)).states
        return jax.tree.map(lambda x: x[-1], states)

    def _predict(self, params: Any, key: jax.Array, state: State, actions: jax.Array) -> Prediction:
        world = self.model.world
        states = merge_time(world.roll_out(params, key, state, actions))
        observation = {name: output.mean() for name, output in world.decode(params, states).items()}
        observation = observation["observation"] if list(observation) == ["observation"] else observation
        return Prediction(observation, *world.predict(params, states.features), states)
