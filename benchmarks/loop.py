"""Times the whole training loop through `planax train`, beside what the environment can do alone.

python benchmarks/loop.py                    # the rows for this backend
python benchmarks/loop.py muzero-cartpole    # some of them
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from planax.launch.config.run_config import stored_config

STAGES = ("environment", "acting", "replay", "learning")
PONG = "atari/pong --loop.warmup 2000 --loop.replay_ratio 0.1"
CPU_ROWS = {
    "muzero-cartpole": "muzero cartpole --steps 50000",
    "gumbel-cartpole": "gumbel_muzero cartpole --steps 50000",
    "gumbel-cartpole-host-replay": "gumbel_muzero cartpole --steps 50000 --replay.location host",
    "gumbel-cartpole-envpool": "gumbel_muzero envpool/CartPole-v1 --steps 50000",
    "gumbel-pong": f"gumbel_muzero {PONG} --steps 10000 --agent.batch_size 32",
}
ACCELERATOR_ROWS = {
    "muzero-4096": "muzero cartpole --steps 2e7 --loop.envs 4096 --agent.batch_size 8192 --replay.capacity 2e6",
    "gumbel-connect-four": "gumbel_muzero pgx/connect_four --steps 2e6 --loop.envs 1024 --agent.batch_size 1024",
    "muzero-pong-preset": "muzero atari/pong --steps 300000",
    "gumbel-pong-preset": "gumbel_muzero atari/pong --steps 300000",
    "gumbel-pong-256": f"gumbel_muzero {PONG} --steps 1e6 --loop.envs 256 --agent.downsample_blocks 1,2,1",
}


def pool_rate(config):
    """Agent steps a second of the run's pool under random actions, or None for a device environment."""
    env = config.env.build(config.settings["env"])
    if not callable(env):
        return None
    pool, random = env(np.arange(config.loop.envs, dtype=np.int32)), np.random.default_rng(0)
    pool.reset()
    spec, ticks, start = pool.action_spec(), 0, time.perf_counter()
    while time.perf_counter() - start < 2:
        shape = (config.loop.envs, *spec.shape)
        pool.step(random.uniform(spec.minimum, spec.maximum + hasattr(spec, "num_values"), shape).astype(spec.dtype))
        ticks += 1
    return ticks * config.loop.envs / (time.perf_counter() - start)


class Run(NamedTuple):
    device: str
    config: dict
    metrics: list
    episodes: list


def run_training(arguments, cache=None):
    """`planax train` with no evaluation, and with an empty compilation cache unless one is given."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "run")
        command = [sys.executable, "-m", "planax.launch", "train", *arguments.split(), "--loop.eval_episodes=0"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache or str(Path(scratch, "cache"))}
        done = subprocess.run([*command, f"--out={out}"], env=environment, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        out = next(out.glob("seed0"), out)
        logs = [(out / f"{name}.jsonl").read_text().splitlines() for name in ("metrics", "episodes")]
        config = json.loads((out / "config.json").read_text())
    return Run(re.search("device: (.*)", done.stderr)[1], config, *([json.loads(x) for x in log] for log in logs))


def steady(metrics):
    """How each figure changed over the second half of the updates, and the seconds of work in it."""
    middle = next(row for row in metrics if row["updates"] >= metrics[-1]["updates"] / 2)
    change = {name: metrics[-1][name] - value for name, value in middle.items() if name in metrics[-1]}
    return change, sum(change[f"time/{name}"] for name in (*STAGES, "other"))


def measure(arguments):
    run = run_training(arguments)
    (change, seconds), alone = steady(run.metrics), pool_rate(stored_config(run.config))
    return [
        run.device,
        f"{change['agent_steps'] / seconds:,.0f}",
        "" if alone is None else f"{alone:,.0f}",
        f"{1e3 * seconds / change['updates']:,.1f}",
        " / ".join(f"{100 * change[f'time/{name}'] / seconds:.0f}" for name in STAGES),
        f"{run.metrics[-1]['time/compiling']:.0f}",
    ]


def default_rows():
    """Asks in another process, so that this one holds no accelerator memory."""
    backend = subprocess.check_output([sys.executable, "-c", "import jax; print(jax.default_backend())"], text=True)
    return CPU_ROWS if backend.strip() == "cpu" else ACCELERATOR_ROWS


def main():
    every = CPU_ROWS | ACCELERATOR_ROWS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", help="\n".join(every))
    shares = " / ".join(STAGES)
    print(f"| run | device | steps/s | pool alone | ms per update | {shares}, % | compiling, s |")
    print("|---" * 7 + "|")
    for name in parser.parse_args().rows or default_rows():
        print(f"| {name} |", " | ".join(measure(every[name])), "|", flush=True)


if __name__ == "__main__":
    main()
