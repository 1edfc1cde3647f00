"""The commands that train, resume and evaluate a run."""

import json as json_module
from collections.abc import Mapping
from typing import Any

from .. import api, listing
from ..config.overrides import convert
from ..config.run_config import new_config


def train(
    overrides: Mapping[str, str],
    agent: str,
    env: str,
    /,
    preset: str | None = None,
    steps: str | None = None,
    seed: str = "0",
    out: str | None = None,
    dry_run: bool = False,
) -> None:
    """Train an agent and evaluate it. Change a setting with --agent.FIELD VALUE, or env, loop or replay.

    Args:
        agent: a name from `planax list`, or module:function.
        env: a name from `planax list`, or module:function.
        preset: a named group of settings. Default: the one made for this agent and environment.
        steps: agent steps over all environments. Default: the preset's.
        seed: decides everything random.
        out: the run's folder. Default: a new one under runs/.
        dry_run: print every setting and the run's sizes, and stop.
    """
    if dry_run:
        return listing.print_plan(new_config(agent, env, preset, steps, seed, overrides))
    numbers = {"steps": convert("steps", steps, int | None), "seed": convert("seed", seed, int)}
    _report(api.train(agent, env, preset=preset, out=out, overrides=overrides, **numbers))


def resume(overrides: Mapping[str, str], directory: str, /, steps: str | None = None) -> None:
    """Continue a run from its latest checkpoint.

    Args:
        directory: the run's folder.
        steps: a new budget, counting the steps already taken.
    """
    _report(api.resume(directory, steps=convert("steps", steps, int | None), overrides=overrides))


def evaluate(directory: str, /, episodes: str | None = None, seed: str = "0", json: bool = False) -> None:
    """Play whole episodes with a run's latest policy.

    Args:
        directory: the run's folder.
        episodes: how many. Default: the run's loop.eval_episodes.
        seed: decides the episodes.
        json: print one JSON object.
    """
    result = api.evaluate(
        directory, episodes=convert("episodes", episodes, int | None), seed=convert("seed", seed, int)
    )
    text = "mean return {mean_return:.2f} ± {std_return:.2f} over {episodes} episodes, at step {agent_steps:,}"
    print(json_module.dumps(result) if json else text.format(**result))


def _report(summary: Any) -> None:
    result = "" if summary.mean_return is None else f"Mean return {summary.mean_return:.1f}. "
    print(
        f"{result}{summary.agent_steps:,} steps and {summary.updates:,} updates in {summary.seconds:.0f} s,"
        f" saved in {summary.directory}"
    )
