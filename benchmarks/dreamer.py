"""DreamerV3's whole loop in milliseconds per update, on the rows where its authors' code was timed.

python benchmarks/dreamer.py                  # the four rows; they need an accelerator
python benchmarks/dreamer.py walker-learning  # return and wall time after 96,000 control steps
python benchmarks/dreamer.py boxing           # Atari100k Boxing at size 12m, to its end
"""

import argparse
import statistics
import tempfile
import time

from loop import run_training, steady

WALKER_12M = "dmc/walker_walk --agent.size 12m --env.action_repeat 2 --loop.replay_ratio 512"

# Arguments, then milliseconds for the authors' code (e3f0224, bfloat16, one H100, its fastest setting) and the target.
ROWS = {
    "walker-1m": ("dmc/walker_walk --steps 5000", 15.1, 6),
    "walker-12m": (f"{WALKER_12M} --steps 6000", 21.3, 8.5),
    "pong-12m": ("atari/pong --agent.size 12m --steps 5000", 62.0, 18),
    "pong-200m": ("atari/pong --steps 3500", 129.4, 52),
}


def time_row(name, extra):
    arguments, authors, target = ROWS[name]
    run = run_training(f"dreamer_v3 {arguments} --loop.video_every 1e9 {extra}")
    change, seconds = steady(run.metrics)
    print(
        f"{name} on {run.device}: {1e3 * seconds / change['updates']:.1f} ms per update"
        f" (authors' code on an H100: {authors}; target {target}); compiling {run.metrics[-1]['time/compiling']:.0f} s"
    )


def walker_learning(extra):
    with tempfile.TemporaryDirectory() as cache:
        run_training(f"dreamer_v3 {WALKER_12M} --steps 2500 {extra}", cache)  # warms all but replay's small programs
        start = time.perf_counter()
        run = run_training(f"dreamer_v3 {WALKER_12M} --steps 48000 {extra}", cache)
    mean = statistics.fmean(episode["return"] for episode in run.episodes[-16:])
    print(
        f"walker_walk on {run.device}: {mean:.0f} in {time.perf_counter() - start:.0f} s (authors' code: 391 in 533 s)"
    )


def boxing(extra):
    run = run_training(f"dreamer_v3 atari/boxing --agent.size 12m {extra}")
    final = [episode["return"] for episode in run.episodes if 390_000 < episode["env_steps"] <= 400_000]
    print(f"Boxing on {run.device}: {statistics.fmean(final):.0f} in frames 390k to 400k (published, at size 200m: 82)")


def main():
    learning = {"walker-learning": walker_learning, "boxing": boxing}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join([*ROWS, *learning]))
    parser.add_argument("--extra", default="", help="more arguments for planax train")
    options = parser.parse_args()
    for name in options.rows:
        learning[name](options.extra) if name in learning else time_row(name, options.extra)


if __name__ == "__main__":
    main()
