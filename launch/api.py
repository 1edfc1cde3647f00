"""Training and using agents from Python. Mistakes raise `UsageError` before JAX is imported where they can."""

import os
import re
import statistics
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..envs.errors import UsageError
from .config.run_config import RunConfig, check_seed, needs_simulator, new_config, resumed_config, stored_config, with_simulations
from .storage.folder import RunFolder

if TYPE_CHECKING:
    from ..agents.dreamer.open_loop import Rollouts
    from .policy import Policy
    from .training import Summary

Directory = str | os.PathLike[str]


def train(
    agent: Any,
    env: Any,
    *,
    preset: str | None = None,
    steps: int | None = None,
    seed: int = 0,
    out: Directory | None = None,
    overrides: Mapping[str, Any] | None = None,
    quiet: bool = False,
) -> "Summary":
    """Trains an agent, evaluates it, and returns the run's summary.

    Args:
        agent: a name, `"module:function"`, a recipe (a function from `Specs` to an `Agent`) or an `Agent`.
        env: a name, `"module:function"`, an `Env`, or a function from seeds to a `Pool`.
        preset: a named group of settings. By default, the one made for this agent and environment.
        steps: agent steps over all environments. The run ends with the chunk that reaches them.
        seed: decides everything random.
        out: a folder that holds no run. By default, a new one under `runs/`.
        overrides: settings by dotted name, such as `{"agent.simulations": 50, "loop.envs": 64}`.
        quiet: show no progress.

    Raises:
        UsageError: for a mistake in the arguments. Nothing has been written.
        FloatingPointError: when learning diverges. The last good checkpoint stays.
        KeyboardInterrupt, SystemExit: after Ctrl-C or SIGTERM, once a checkpoint is saved.
    """
    config = new_config(agent, env, preset, steps, seed, overrides or {})
    folder = RunFolder(_new_folder_name(config) if out is None else out)
    folder.require_new()

    from .launcher import Launcher

    launcher = Launcher(config, quiet)
    with folder.locked():
        folder.require_new()  # another process may have taken it since
        return launcher.run(folder)


def resume(
    directory: Directory,
    *,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    agent: Any = None,
    env: Any = None,
    quiet: bool = False,
) -> "Summary":
    """Continues a run from its latest checkpoint, to its budget or to a larger `steps`.

    Pass `agent` or `env` again if the run was given an object that has no importable name.
    """
    folder = RunFolder(directory)
    folder.read_config()  # before the lock, which would create the folder
    with folder.locked():
        stored = folder.read_config()
        config = resumed_config(stored_config(stored, agent, env), steps, overrides or {})

        from .launcher import Launcher

        launcher = Launcher(config, quiet)
        launcher.require_fits(folder, stored)
        return launcher.run(folder)


def load_policy(directory: Directory, *, agent: Any = None, env: Any = None, seed: int = 0, simulations: int | None = None) -> "Policy":
    """The run's latest policy, without its replay: `action = policy(observation)`.

    Its environment is made only if the agent searches it. `simulations` replaces the number that it trained with.
    """
    folder = RunFolder(directory)
    stored = folder.read_config()
    if not needs_simulator(stored["specs"]):
        settings = {name: value for name, value in stored["settings"].items() if not name.startswith("env.")}
        stored, env = stored | {"settings": settings}, object()
    config = with_simulations(stored_config(stored, agent, env), simulations)
    check_seed(seed)

    from .policy import Policy

    return Policy(folder, config, stored["specs"], seed)


def load_world_model(directory: Directory, *, agent: Any = None, seed: int = 0) -> "Rollouts":
    """A Dreamer run's latest world model: `state = model.observe(...)`, then `model.imagine(state, actions)`."""
    return load_policy(directory, agent=agent, seed=seed).world_model()


def evaluate(
    directory: Directory, *, episodes: int | None = None, seed: int = 0, simulations: int | None = None, agent: Any = None, env: Any = None
) -> dict[str, Any]:
    """Plays whole episodes with the run's latest policy. Changes nothing in the folder."""
    config = stored_config(RunFolder(directory).read_config(), agent, env)
    episodes = max(1, config.loop.eval_episodes) if episodes is None else episodes
    if episodes < 1:
        raise UsageError(f"episodes must be at least 1, not {episodes}.")
    policy = load_policy(directory, agent=agent, env=env, seed=seed, simulations=simulations)

    from .launcher import play

    played = play(config, policy, episodes, seed)
    returns = [episode.score for episode in played]
    return {
        "mean_return": statistics.fmean(returns),
        "std_return": statistics.pstdev(returns),
        "mean_length": statistics.fmean(episode.length for episode in played),
        "episodes": episodes,
        "agent_steps": policy.agent_steps,
        "returns": returns,
    }


def _new_folder_name(config: RunConfig) -> Path:
    name = f"{config.agent.name}-{config.env.name}-seed{config.seed}-{time.strftime('%Y%m%d-%H%M%S')}"
    return Path("runs", re.sub(r"[^\w.-]+", "_", name))
