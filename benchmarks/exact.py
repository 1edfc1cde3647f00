"""Times `solve` beside QuantEcon and mdpax, in one run. Every method gets its values to within the same tolerance.

python benchmarks/exact.py                      # all rows; those of mdpax only if it is installed
python benchmarks/exact.py random grid batch memory
python benchmarks/exact.py inventory --life 3   # a smaller problem: the default has 161,051 states
"""

import argparse
import concurrent.futures
import functools
import importlib.util
import multiprocessing
import resource
import statistics
import time

import jax
import jax.numpy as jnp
import numpy as np

from planax.envs import TabularMDP
from planax.envs.tasks.maze import maze
from planax.envs.tasks.random_mdp import random_mdp
from planax.planning import solve, value_iteration

DISCOUNT, TOLERANCE, SWEEPS = 0.99, 1e-4, 40
BATCH, MDPAX_MEMBERS = 1000, 3
HAS_MDPAX = importlib.util.find_spec("mdpax") is not None
QUANTECON = {
    "value iteration": {"method": "vi"},
    "modified policy iteration": {"method": "mpi"},
    "the same with k=5, not its default 20": {"method": "mpi", "k": 5},
}


def timed(work):
    start = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - start, result


def race(title, mdp, peers, repeats):
    """The first call includes compiling. Later calls take turns, so that a slow moment hits them all."""
    ways = {"planax solve": lambda: solve(mdp, DISCOUNT, TOLERANCE).values, **peers}
    first = {name: timed(way) for name, way in ways.items()}
    later = {name: [] for name in ways}
    for _ in range(repeats):
        for name, way in ways.items():
            if first[name][0] < 5 or not later[name]:
                later[name].append(timed(way)[0])
    seconds, exact = {name: statistics.median(times) for name, times in later.items()}, solve(mdp, DISCOUNT, 1e-8)
    print(f"\n{title}\n\n| method | first call, s | later calls, s | largest error | times planax's |\n{'|---' * 5}|")
    for name, (cold, values) in first.items():
        error, ratio = np.abs(values - exact.values).max(), seconds[name] / seconds["planax solve"]
        print(f"| {name} | {cold:.3f} | {seconds[name]:.3f} | {error:.1e} | {ratio:.1f} |", flush=True)
    return seconds["planax solve"]


def quantecon_problem(mdp):
    """QuantEcon has no terminal states: there they absorb. Building this is not timed."""
    import scipy.sparse
    from quantecon.markov import DiscreteDP

    if mdp.next_states is None:
        return DiscreteDP(mdp.rewards, mdp.probabilities, DISCOUNT)
    states, actions = np.indices(mdp.rewards.shape).reshape(2, -1)
    rows = mdp.to_scipy()
    rows += scipy.sparse.csr_array((mdp.terminal[states], (np.arange(len(states)), states)), rows.shape)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    return DiscreteDP(mdp.rewards.ravel(), rows, DISCOUNT, states, actions)


def quantecon_ways(mdps, methods):
    problems = [quantecon_problem(mdp) for mdp in mdps]

    def run(**method):  # its values are within half of epsilon
        return np.squeeze([problem.solve(epsilon=2 * TOLERANCE, max_iter=10**5, **method).v for problem in problems])

    return {f"QuantEcon, {name}": functools.partial(run, **method) for name, method in methods.items()}


def random_row(options):
    mdp = random_mdp(100_000, 8, 8).mdp
    race("Random, 100,000 states × 8 actions × 8 successors", mdp, quantecon_ways([mdp], QUANTECON), options.repeats)


def grid_row(options):
    symbols = np.full((300, 300), ".")
    symbols[-1, -1] = "G"
    for pay, rewards in {"−1 a step": {"step_reward": -1, "goal_reward": 0}, "1 at the goal": {}}.items():
        mdp = maze(symbols, slip=0.1, **rewards).mdp
        race(f"300×300 grid, 10% slip, {pay}", mdp, quantecon_ways([mdp], QUANTECON), options.repeats)


def batch_row(options):
    mdps = [random_mdp(50, 4, None, seed).mdp for seed in range(BATCH)]
    peers = quantecon_ways(
        mdps, {name: QUANTECON[name] for name in list(QUANTECON)[1:]} | {"policy iteration": {"method": "pi"}}
    )
    title = f"{BATCH:,} dense MDPs of 50 states × 4 actions: one batch, or a peer's loop"
    ours = race(title, TabularMDP.stack(mdps), peers, options.repeats)
    if HAS_MDPAX:
        with jax.enable_x64(True):
            seconds, values = timed(lambda: [mdpax_values(mdpax_table(mdp)) for mdp in mdps[:MDPAX_MEMBERS]])
        error = np.abs(np.array(values) - solve(TabularMDP.stack(mdps[:MDPAX_MEMBERS]), DISCOUNT, 1e-8).values).max()
        name, seconds = (
            f"mdpax, which compiles for each; scaled up from {MDPAX_MEMBERS}",
            seconds * BATCH / MDPAX_MEMBERS,
        )
        print(f"| {name} | {seconds:.0f} | {seconds:.0f} | {error:.1e} | {seconds / ours:.0f} |")


def mdpax_table(mdp):
    from mdpax.core.problem import Problem

    probabilities, rewards = jnp.asarray(mdp.probabilities), jnp.asarray(mdp.rewards)

    class Table(Problem):
        """The random event is the next state."""

        name = "table"

        def _construct_state_space(self):
            return jnp.arange(mdp.num_states)

        _construct_random_event_space = _construct_state_space

        def _construct_action_space(self):
            return jnp.arange(mdp.num_actions)

        def state_to_index(self, state):
            return state[0]

        def random_event_probability(self, state, action, event):
            return probabilities[state[0], action[0], event[0]]

        def transition(self, state, action, event):
            return event, rewards[state[0], action[0]]

    return Table()


def mdpax_solver(problem, test="max_diff"):
    """With `max_diff` its values are within epsilon. With `span` only its policy is."""
    from mdpax.solvers import ValueIteration

    settings = {"convergence_test": test, "max_batch_size": 65536, "verbose": 0}
    return ValueIteration(problem, gamma=DISCOUNT, epsilon=TOLERANCE, **settings)


def mdpax_values(problem, test="max_diff"):
    return mdpax_solver(problem, test).solve(max_iterations=10**5).values


def tabulate(problem):
    def outcomes(state, action):
        arguments = problem.state_space[state], problem.action_space[action], problem.random_event_space
        following, rewards = jax.vmap(problem.transition, (None, None, 0))(*arguments)
        chances = jax.vmap(problem.random_event_probability, (None, None, 0))(*arguments)
        return jax.vmap(problem.state_to_index)(following).ravel(), chances.ravel(), rewards.ravel()

    return TabularMDP.from_function(outcomes, problem.n_states, problem.n_actions)


def inventory_row(options):
    if not HAS_MDPAX:
        return print("\nInventory: not measured, as mdpax is not installed.")
    from mdpax.problems import DeMoorSingleProductPerishable

    with jax.enable_x64(True):
        problem = DeMoorSingleProductPerishable(max_useful_life=options.life, lead_time=1)
        tabulating, mdp = timed(lambda: tabulate(problem))
        (cold, solution), (warm, _) = (timed(lambda: solve(mdp, DISCOUNT, TOLERANCE)) for _ in range(2))
        whole, values = timed(lambda: mdpax_values(problem))
        policy_only, _ = timed(lambda: mdpax_values(problem, "span"))
        peer = mdpax_solver(problem)
        peer.solve(max_iterations=2)
        theirs = timed(lambda: peer.solve(max_iterations=SWEEPS).values)[0] / SWEEPS
        seconds, swept = [timed(lambda: value_iteration(mdp, DISCOUNT, 0.0, SWEEPS)) for _ in range(2)][1]
    ours, gap = seconds / int(swept.iterations), np.abs(np.asarray(values) - solution.values).max()
    print(f"\nPerishable inventory, {' × '.join(map(str, mdp.probabilities.shape))}, in {mdp.probabilities.dtype}")
    print(f"The values differ by {gap:.1e}.\n\n| | mdpax, s | planax, s | gain |\n|---|---|---|---|")
    for name, peer_seconds, own in [
        ("one sweep", theirs, ours),
        ("whole solve, with tabulating and compiling", whole, tabulating + cold),
        ("the same, if mdpax bounds only its policy", policy_only, tabulating + cold),
        ("whole solve, planax tabulated and compiled before", whole, warm),
    ]:
        print(f"| {name} | {peer_seconds:.4f} | {own:.4f} | {peer_seconds / own:.1f} |")


def solve_a_million(kind):
    if kind == "random":
        mdp = random_mdp(1_000_000, 4, 4).mdp
    else:
        symbols = np.full((1000, 1000), ".")
        symbols[-1, -1] = "G"
        mdp = maze(symbols, slip=0.1, step_reward=-1).mdp
    seconds, solution = timed(lambda: solve(mdp, DISCOUNT, TOLERANCE))
    return seconds, solution.error_bound, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def memory_row(_):
    print("\nA million states × 4 actions × 4 successors\n\n| MDP | s | bound | peak memory, GB |\n|---|---|---|---|")
    for kind in ("random", "grid"):
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, bound, peak = process.submit(solve_a_million, kind).result()
        print(f"| {kind} | {seconds:.1f} | {bound:.1e} | {peak / 1e9:.2f} |", flush=True)


# Memory comes first: a new process may inherit its parent's peak, and needs the accelerator to itself.
ROWS = {"memory": memory_row, "random": random_row, "grid": grid_row, "batch": batch_row, "inventory": inventory_row}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS), metavar="|".join(ROWS))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--life", type=int, default=5, help="the inventory has 11^life states")
    options = parser.parse_args()
    if strange := set(options.rows) - set(ROWS):
        parser.error(f"unknown row {strange.pop()!r}")
    for name, row in ROWS.items():
        if name in options.rows:
            row(options)
    print(f"\n{jax.devices()[0].device_kind}, JAX {jax.__version__}; discount {DISCOUNT}, tolerance {TOLERANCE}")


if __name__ == "__main__":
    main()
