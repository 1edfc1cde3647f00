"""Times every agent and planner on inputs that nothing was tuned on, at the usual size and at ten times that.

python benchmarks/wide.py                   # everything
python benchmarks/wide.py r2d2 planners     # some agents, or the planners

An agent runs three times: from the command line with an empty compilation cache, from Python with that cache, and
from the command line with ten times the environments and the batch.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from planax.agents.catalog import AGENTS
from planax.launch.config.run_config import new_config

ACROBOT, CAR = "envpool/Acrobot-v1", "envpool/MountainCarContinuous-v0"
TASKS = {
    "muzero": "pgx/connect_four",
    "gumbel_muzero": "pgx/othello",
    "sampled_muzero": CAR,
    "stochastic_muzero": "inventory",
    "efficientzero_v2": CAR,
    "alphazero": "pgx/connect_four",
    "alphago_zero": "pgx/connect_four",
    "alphago": "pgx/connect_four",
    "dreamer_v3": "random_mdp",
    "dreamer_v1": CAR,
    "planet": CAR,
    "dqn": "pgx/minatar-breakout",
    "q_learning": "nine_rooms",
    "dyna_q": "nine_rooms",
    "linear_dyna": "nine_rooms",
}
# The presets for Connect Four are sized for an accelerator.
SMALLER = {"loop.envs": 32, "agent.batch_size": 64, "agent.network": "mlp", "agent.blocks": 1, "loop.warmup": 0}
STEADY_SECONDS = 3


class Timing(NamedTuple):
    start_up: float  # until the run's clock starts
    first_update: float
    compiling: float
    steps_per_second: float
    checkpoint: float
    gigabytes: float


def updates_logged(out):
    path = out / "metrics.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [row for line in lines if line.endswith("\n") and (row := json.loads(line))["updates"]]


def timed_run(agent, env, overrides, cache, from_python):
    with tempfile.TemporaryDirectory() as scratch:
        out, flags = Path(scratch, "run"), [f"--{name}={value}" for name, value in overrides.items()]
        call = f"train({agent!r}, {env!r}, steps=10**9, out={str(out)!r}, overrides={overrides!r})"
        python = ["-c", f"from planax.launch import train; {call}"]
        command_line = ["-m", "planax.launch", "train", agent, env, "--steps=1e9", f"--out={out}", *flags]
        with open(Path(scratch, "errors"), "w+") as errors:
            command, variables = python if from_python else command_line, {"JAX_COMPILATION_CACHE_DIR": cache}
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *command], env=os.environ | variables, stderr=errors)

            def wait_for(condition):
                while not condition(rows := updates_logged(out)):
                    if process.poll() is not None:
                        raise SystemExit(Path(errors.name).read_text())
                    time.sleep(0.05)
                return rows

            first, reached = wait_for(bool)[0], time.perf_counter() - start
            rows = wait_for(lambda rows: len(rows) > 2 and rows[-1]["seconds"] > rows[1]["seconds"] + STEADY_SECONDS)
            process.send_signal(signal.SIGTERM)
            peak = os.wait4(process.pid, 0)[2].ru_maxrss
        saved = max(out.glob("checkpoints/*"), key=lambda path: int(path.name))
        saving = json.loads((saved / "progress" / "metadata").read_text())["seconds"]["checkpointing"]
    change = {
        name: rows[-1][name] - rows[1][name]
        for name in ("agent_steps", "seconds", "time/checkpointing", "time/compiling")
    }
    rate = change["agent_steps"] / (change["seconds"] - change["time/checkpointing"] - change["time/compiling"])
    return Timing(
        reached - first["seconds"], reached, first["time/compiling"], rate, saving / max(1, int(saved.name)), peak / 1e6
    )


def time_agent(agent):
    env = TASKS.get(agent, ACROBOT)
    overrides = dict(SMALLER) if agent.startswith("alpha") else {}
    config = new_config(agent, env, None, None, 0, overrides)

    def sized(times):
        sizes = {
            "loop.envs": times * config.loop.envs,
            "loop.log_every": max(256, times * config.loop.envs * config.loop.chunk),
        }
        if hasattr(config.settings["agent"], "batch_size"):
            sizes["agent.batch_size"] = times * config.settings["agent"].batch_size
        return overrides | sizes | {"loop.checkpoint_seconds": 1, "loop.video_every": 10**9}

    with tempfile.TemporaryDirectory() as cache:
        cold, warm, large = (timed_run(agent, env, sized(times), cache, py) for times, py in ((1, 0), (1, 1), (10, 0)))
    cells = [
        f"{warm.start_up:.1f}",
        f"{cold.compiling:.0f} / {warm.compiling:.0f}",
        f"{cold.first_update:.0f} / {warm.first_update:.0f}",
        " / ".join(f"{run.steps_per_second:,.0f}" for run in (cold, warm, large)),
        f"{warm.checkpoint:.2f}",
        f"{cold.gigabytes:.1f} / {large.gigabytes:.1f}",
    ]
    print(f"| `{agent}` | `{env}` |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=[*AGENTS, "planners"], help=", ".join([*AGENTS, "planners"]))
    rows = parser.parse_args().rows
    if agents := [row for row in rows if row != "planners"]:
        print(
            "| agent | task | start-up, s | compiling, s: cold / warm | first update, s: cold / warm"
            " | steps/s: command / Python / ten times | checkpoint, s | GB: usual / ten times |\n" + "|---" * 8 + "|"
        )
    for agent in agents:
        time_agent(agent)
    if "planners" in rows:  # last, so that this process holds no accelerator memory while the agents run
        import wide_planners

        wide_planners.main()


if __name__ == "__main__":
    main()
