"""A trained agent, loaded for use outside the training loop."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import TimeStep

from ..agents.dreamer.agent import Dreamer
from ..agents.dreamer.open_loop import Rollouts
from ..agents.protocols import Searches
from ..envs.errors import UsageError
from ..envs.protocols import FIRST, MID
from ..envs.revealed import Revealed
from ..envs.timesteps import standardise
from .config.run_config import RunConfig, needs_simulator
from .loop.clock import Clock
from .loop.evaluation import Evaluator
from .loop.mesh import SHARED, describe, device_mesh, shardings
from .loop.plan import build_agent
from .loop.scoreboard import Episode
from .runtime import enable_compilation_cache, unusable_gpu
from .storage import checkpoints
from .storage.folder import RunFolder
from .storage.specs import specs_from_json


class Policy:
    """Plays one episode at a time as evaluation does. `agent` and `params` serve batched or compiled use.

    An agent that searches the true simulator takes the observations of `env`, which hold its state.
    """

    def __init__(self, folder: RunFolder, config: RunConfig, specs: dict[str, Any], seed: int) -> None:
        number = checkpoints.latest(folder.checkpoints)
        if number is None:
            raise UsageError(f"{folder.path} has no checkpoint yet.")
        enable_compilation_cache()
        self.specs = specs_from_json(specs)
        self.env = Revealed(config.env.build(config.settings["env"])) if needs_simulator(specs) else None
        self.agent = build_agent(config, dataclasses.replace(self.specs, simulator=self.env))
        self.mesh, self.folder = device_mesh(1), folder
        self._key = jax.random.key(np.uint32(seed))
        sharding = shardings(self.mesh, SHARED)
        shapes = jax.eval_shape(self.agent.init, self._key)
        template = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)
        self.params = self.agent.acting_params(checkpoints.load(folder.checkpoints, number, "agent", template))
        self.agent_steps: int = checkpoints.load_progress(folder.checkpoints, number)["agent_steps"]
        self._act = jax.jit(functools.partial(act_alone, self.agent))
        self.reset()

    def reset(self) -> None:
        """Forgets the episode so far. A time step of type FIRST does the same."""
        self._memory, self._step_type = self.agent.init_memory(jnp.zeros(1, jnp.int32)), FIRST

    def __call__(self, observation: Any) -> np.ndarray:
        """The action for one environment's observation, or for its `dm_env.TimeStep`."""
        timestep = self._timestep(observation)
        action, self._memory, self._key = self._act(self.params, self._key, self._memory, timestep)
        self._step_type = MID
        return np.asarray(action)[()]

    def search_tree(self, observation: Any) -> Any:
        """The `mctx.Tree`, of one root, that the policy would search there. The episode does not move on."""
        if not isinstance(self.agent, Searches):
            raise UsageError("this run's agent searches no tree. The MuZero family does.")
        timestep = jax.tree.map(lambda x: x[None], self._timestep(observation))
        return jax.jit(self.agent.search_tree)(self.params, self._key, self._memory, timestep)

    def play(self, config: RunConfig, episodes: int, seed: int) -> list[Episode]:
        evaluator = Evaluator(config, self.agent, episodes, self.mesh, Clock())
        # Training draws its keys from the first few children of a seed.
        return evaluator(self.params, jax.random.fold_in(jax.random.key(np.uint32(seed)), 2**16))

    def device_report(self) -> str:
        return "\n".join(filter(None, [f"device: {describe(self.mesh)}", unusable_gpu()]))

    def world_model(self) -> Rollouts:
        if not isinstance(self.agent, Dreamer):
            raise UsageError("this run's agent has no model of observations. The Dreamers and planet have one.")
        return self.agent.rollouts(self.params, self._key)

    def _timestep(self, observation: Any) -> TimeStep:
        is_timestep = isinstance(observation, TimeStep)
        timestep = observation if is_timestep else TimeStep(self._step_type, 0.0, 1.0, observation)
        if timestep.step_type == FIRST:
            self.reset()
        return standardise(timestep._replace(observation=self._checked(timestep.observation)))

    def _checked(self, observation: Any) -> Any:
        try:
            arrays = jax.tree.map(lambda spec, x: np.asarray(x, spec.dtype), self.specs.observation, observation)
        except (TypeError, ValueError) as error:
            source = "" if self.env is None else " Take it from the policy's own `env`."
            raise UsageError(f"the observation must match {self.specs.observation}.{source}") from error
        given, expected = (jax.tree.map(lambda x: x.shape, tree) for tree in (arrays, self.specs.observation))
        if given != expected:
            raise UsageError(f"the observation has shape {given}, and the policy was trained on {expected}.")
        return arrays


def act_alone(agent: Any, params: Any, key: jax.Array, memory: Any, timestep: TimeStep) -> tuple[Any, ...]:
    key, act_key = jax.random.split(key)
    action, memory, _ = agent.act(params, act_key, memory, jax.tree.map(lambda x: x[None], timestep), "eval")
    return action[0], memory, key
