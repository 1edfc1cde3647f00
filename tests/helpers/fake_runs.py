"""Run folders with chosen scores, and a stand-in for a sweep's trainer. Nothing here trains or imports JAX."""

import json
import os
import sys
from pathlib import Path

from planax.launch.config.run_config import new_config
from planax.launch.storage.folder import RunFolder


def write_run(path, env, score, *, agent="muzero", preset=None, seed=0, steps=100_000, overrides=None, train=()):
    """A finished run whose final evaluation has this mean. `train` lists `(env_steps, return)`."""
    config, folder = new_config(agent, env, preset, steps, seed, overrides or {}), RunFolder(path)
    repeat = getattr(config.settings["env"], "action_repeat", 1)
    folder.path.mkdir(parents=True, exist_ok=True)
    folder.write_config(config.to_json() | {"specs": {"action_repeat": repeat}})
    episodes = [("train", *episode) for episode in train] + [("eval", steps * repeat // 2, 1e6)]
    episodes += [("eval", steps * repeat, score + offset) for offset in (-1, 1)]
    rows = [dict(zip(("kind", "env_steps", "return"), episode, strict=True)) for episode in episodes]
    folder.episodes.write_text("".join(json.dumps(row) + "\n" for row in rows))
    folder.metrics.write_text(json.dumps({"env_steps": steps * repeat, "seconds": 7200}) + "\n")
    folder.summary.write_text(json.dumps({"agent_steps": steps, "seconds": 7200}))
    return folder


def scripted(specs):
    """As a sweep's agent, makes each trainer exit with the next status in `statuses-SEED`, and then finish."""


if sys.argv[0].endswith("trainer.py") and sys.argv[1] == "train":
    flags = dict(argument[2:].split("=", 1) for argument in sys.argv if argument.startswith("--"))
    with open("attempts", "a") as attempts:
        print(flags["seed"], file=attempts)
    script = Path(f"statuses-{flags['seed']}")
    if statuses := script.read_text().split() if script.exists() else []:
        script.write_text(" ".join(statuses[1:]))
        print("out of luck", flush=True)
        os._exit(int(statuses[0]))
    write_run(flags["out"], sys.argv[3], 1, agent=sys.argv[2], seed=int(flags["seed"]), steps=int(flags["steps"]))
    os._exit(0)
