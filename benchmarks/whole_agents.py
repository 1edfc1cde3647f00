"""The accelerator targets of whole agents.

python benchmarks/whole_agents.py connect-four                      # AlphaZero for 8 minutes, then against MCTS
python benchmarks/whole_agents.py efficientzero efficientzero_v2    # minutes for an Atari100k game
python benchmarks/whole_agents.py pong                              # EfficientZero V2 on Pong, to its end
python benchmarks/whole_agents.py seeds                             # 8 seeds of DreamerV3 1m beside one
"""

import argparse
import contextlib
import signal
import statistics
import subprocess
import sys
import tempfile

from loop import run_training, steady

PLANAX = [sys.executable, "-m", "planax.launch"]
UPDATES_PER_GAME = 120_000
TARGET_MINUTES = {"efficientzero": 60, "efficientzero_v2": 35}


def connect_four(options):
    with tempfile.TemporaryDirectory() as out:
        command = [*PLANAX, "train", "alphazero", "pgx/connect_four", "--steps=1e9", f"--out={out}"]
        with subprocess.Popen([*command, *options.extra.split()]) as training:
            with contextlib.suppress(subprocess.TimeoutExpired):
                training.wait(60 * options.minutes)
            training.send_signal(signal.SIGTERM)  # it saves
        subprocess.run([*PLANAX, "eval", out, "--against=mcts:1000", "--episodes=1"], check=True)
    print("target: 160 wins of 200")


def minutes_per_game(agent, options):
    run = run_training(f"{agent} atari/pong --steps 4000 --loop.final_updates 0 {options.extra}")
    change, seconds = steady(run.metrics)
    minutes = seconds / change["updates"] * UPDATES_PER_GAME / 60
    print(f"{agent} on {run.device}: {minutes:.0f} minutes a game (target {TARGET_MINUTES[agent]})")


def pong(options):
    episodes = run_training(f"efficientzero_v2 atari/pong {options.extra}").episodes
    fifths = [episodes[i * len(episodes) // 5 : (i + 1) * len(episodes) // 5] for i in range(5)]
    print("Pong, by fifths of its games:", *(f"{statistics.fmean(e['return'] for e in x):.1f}" for x in fifths if x))


def seeds(options):
    def milliseconds(seeds):
        run = run_training(f"dreamer_v3 dmc/walker_walk --steps 4000 --loop.video_every 1e9 {options.extra} {seeds}")
        change, seconds = steady(run.metrics)
        return 1e3 * seconds / change["updates"], run.device

    (one, device), (eight, _) = milliseconds(""), milliseconds("--seeds 0 1 2 3 4 5 6 7")
    print(f"DreamerV3 on {device}: {one:.1f} ms an update, and {eight / one:.1f} times that for 8 seeds (target 2.5)")


def main():
    rows = {"connect-four": connect_four, "pong": pong, "seeds": seeds}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="+", choices=[*rows, *TARGET_MINUTES])
    parser.add_argument("--extra", default="", help="more arguments for planax train")
    parser.add_argument("--minutes", type=float, default=8, help="of training on Connect Four")
    options = parser.parse_args()
    for name in options.rows:
        rows[name](options) if name in rows else minutes_per_game(name, options)


if __name__ == "__main__":
    main()
