"""From checked settings to work on the devices."""

from typing import Any

import jax
import numpy as np

from ..envs.errors import UsageError
from . import training
from .config.run_config import RunConfig
from .display import Display
from .loop.clock import Clock
from .loop.evaluation import Evaluator
from .loop.mesh import describe
from .loop.plan import Plan, make_plan, size_in_bytes
from .loop.scoreboard import Episode
from .policy import Policy
from .runtime import enable_compilation_cache, unusable_gpu
from .storage import checkpoints
from .storage.folder import RunFolder
from .storage.replay_files import require_files
from .storage.specs import specs_to_json


class Launcher:
    """Plans a run at construction, which writes nothing, and then runs it in a folder."""

    def __init__(self, config: RunConfig, quiet: bool) -> None:
        self._clock, self._display = Clock(), Display(config.steps, quiet)
        enable_compilation_cache()
        with self._clock.timing("compiling"):
            self._plan = make_plan(config)

    def require_fits(self, folder: RunFolder, stored: dict[str, Any]) -> None:
        """Refuses to resume with another environment, without replay, or with a budget that the run has passed."""
        if specs_to_json(self._plan.specs) != stored["specs"]:
            raise UsageError("the environment's observations or actions differ from those in config.json.")
        number, steps = checkpoints.latest(folder.checkpoints), self._plan.config.steps
        if number is None:
            return
        progress = checkpoints.load_progress(folder.checkpoints, number)
        if steps < min(done := progress["agent_steps"], stored["steps"]):
            raise UsageError(f"steps is {steps:,}, and the run has already taken {done:,}. It counts them all.")
        require_files(folder.replay, progress["replay"])

    def run(self, folder: RunFolder) -> training.Summary:
        for line in overview(self._plan):
            self._display.say(line)
        self._display.say(f"folder: {folder.path}")
        folder.write_config(self._plan.config.to_json() | {"specs": specs_to_json(self._plan.specs)})
        return training.run(self._plan, folder, self._clock, self._display)


def overview(plan: Plan) -> list[str]:
    """The device first, so that a run on the wrong one is seen at once."""
    config, steps = plan.config, plan.stages.replay.slots * plan.config.loop.envs
    place = "host" if plan.replay_on_host else "device"
    idle = config.steps <= plan.schedule.idle_chunks * config.loop.chunk * config.loop.envs
    return [
        f"device: {describe(plan.stages.mesh)}",
        *filter(None, [unusable_gpu()]),
        f"run: {config.agent.name} on {config.env.name}, preset {config.preset}, seed {config.seed},"
        f" {config.steps:,} steps, {plan.parameters:,} parameters",
        f"replay: {steps:,} steps, {size_in_bytes(plan.replay_state) / 1e6:,.1f} MB on the {place}",
        *["The budget ends within loop.warmup, so little or nothing will be learned."] * idle,
    ]


def play(config: RunConfig, policy: Policy, episodes: int, seed: int) -> list[Episode]:
    enable_compilation_cache()
    evaluator = Evaluator(config, policy.agent, episodes, policy.mesh, Clock())
    # Training draws its keys from the first few children of a seed.
    return evaluator(policy.params, jax.random.fold_in(jax.random.key(np.uint32(seed)), 2**16))
