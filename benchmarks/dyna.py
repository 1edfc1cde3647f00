"""Times many seeds of Dyna-Q on the Dyna maze beside a plain NumPy loop that does the same updates.

python benchmarks/dyna.py
python benchmarks/dyna.py --seeds 1 16 256 --planning-steps 50
"""

import argparse
import functools
import statistics
import time

import jax
import numpy as np

from planax.agents.tabular.recipes import dyna_q
from planax.agents.tabular.settings import DynaSettings
from planax.envs import Specs
from planax.envs.tasks.rooms import dyna_maze
from planax.launch.trials import trial


def numpy_dyna_q(maze, settings, steps, seed):
    """Sutton and Barto's tabular Dyna-Q, one seed at a time. Returns how many episodes it finished."""
    random, moves, terminal = np.random.default_rng(seed), maze.neighbours.tolist(), maze.mdp.terminal.tolist()
    alpha, gamma, planning_steps = settings.step_size, settings.discount, settings.planning_steps
    q, model, visited, tried = np.zeros(maze.neighbours.shape), {}, [], {}
    state = start = int(maze.starts[0])
    episodes = 0
    for _ in range(steps):
        choices = range(4) if random.random() < settings.epsilon else np.flatnonzero(q[state] == q[state].max())
        action = int(choices[random.integers(len(choices))])
        following = moves[state][action]
        reward = float(terminal[following])
        q[state, action] += alpha * (reward + gamma * q[following].max() - q[state, action])
        if state not in tried:
            visited.append(state)
        if (state, action) not in model:
            tried.setdefault(state, []).append(action)
        model[state, action] = reward, following
        for _ in range(planning_steps):
            s = visited[random.integers(len(visited))]
            a = tried[s][random.integers(len(tried[s]))]
            r, after = model[s, a]
            q[s, a] += alpha * (r + gamma * q[after].max() - q[s, a])
        episodes += terminal[following]
        state = start if terminal[following] else following
    return episodes


def timed(work, clock):
    start = clock()
    result = jax.block_until_ready(work())
    return clock() - start, result


def race(maze, settings, seeds, ticks, repeats, clock):
    """The two take turns, so that a slow moment hits both. Resets are not counted as steps."""
    agent = dyna_q(Specs.of(maze), settings)
    run = functools.partial(jax.jit(jax.vmap(lambda seed: trial(agent, maze, seed, ticks))), np.arange(seeds))
    first, trials = timed(run, clock)
    ours, theirs = [], []
    for repeat in range(repeats):
        ours.append(timed(run, clock)[0])
        theirs.append(timed(functools.partial(numpy_dyna_q, maze, settings, ticks, repeat), clock))
    steps = seeds * ticks - int(trials.ended[:, :-1].sum())
    rate, plain = steps / statistics.median(ours), ticks / statistics.median(seconds for seconds, _ in theirs)
    episodes = f"{trials.ended.sum() / seeds:.0f}, {statistics.fmean(count for _, count in theirs):.0f}"
    rates = f"{plain:,.0f} | {rate:,.0f} | {rate / plain:.1f} | {steps / first / plain:.1f}"
    print(f"| {settings.planning_steps} | {seeds} | {rates} | {episodes} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[256])
    parser.add_argument("--planning-steps", type=int, nargs="+", default=[5, 50])
    parser.add_argument("--ticks", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU seconds, on a machine that is busy")
    given = parser.parse_args()
    clock = time.process_time if given.cpu_time else time.perf_counter
    print(f"{jax.devices()[0].device_kind}, {given.ticks:,} ticks for each seed\n")
    rates = "NumPy, steps/s | planax, steps/s | times NumPy | the same, with compiling"
    print(f"| planning steps | seeds | {rates} | episodes: planax, NumPy |\n{'|---' * 7}|")
    for planning_steps in given.planning_steps:
        for seeds in given.seeds:
            race(dyna_maze(), DynaSettings(planning_steps=planning_steps), seeds, given.ticks, given.repeats, clock)


if __name__ == "__main__":
    main()
