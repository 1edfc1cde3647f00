import functools
import subprocess
import sys
from pathlib import Path

import gymnasium
import jax
import numpy as np
import pytest
import scipy.sparse.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.mdps import dense, optimal_values, policy_values
from planax import planning
from planax.envs import TabularMDP, UsageError
from planax.envs.tasks.maze import maze
from planax.envs.tasks.random_mdp import random_mdp
from planax.planning import ConvergenceWarning, solve

STATES, ACTIONS = 20, 3
SOLVERS = "value_iteration", "modified_policy_iteration", "policy_iteration", "prioritized_sweeping"
discounts = st.sampled_from([0.0, 0.3, 0.9, 0.99, 0.999])


@st.composite
def mdps(draw, successors=st.sampled_from([3, None])):
    """Two shapes, so that little is compiled: with terminal states, unavailable actions and rewards of any size."""
    random, width = np.random.default_rng(draw(st.integers(0, 10**6))), draw(successors)
    probabilities = random.dirichlet(np.full(width or STATES, draw(st.sampled_from([0.02, 1]))), (STATES, ACTIONS))
    rewards = draw(st.sampled_from([1e-3, 1, 1e3])) * (random.normal(size=(STATES, ACTIONS)) + draw(st.integers(-5, 5)))
    return TabularMDP.from_sparse(
        width and random.integers(STATES, size=probabilities.shape),
        probabilities,
        rewards,
        terminal=random.random(STATES) < draw(st.sampled_from([0, 0.2])),
        available=(random.random(rewards.shape) < 0.8) | (rewards == rewards.min(-1, keepdims=True)),
    )


@pytest.mark.parametrize("name", SOLVERS)
@settings(max_examples=40)
@given(mdp=mdps(), discount=discounts, tolerance=st.sampled_from([1e-6, 1e-2]), limit=st.sampled_from([1, 3, 10**5]))
def test_float32_solvers_stay_within_their_bounds(name, mdp, discount, tolerance, limit):
    solution = getattr(planning, name)(mdp, discount, tolerance, limit)
    assert np.abs(solution.values - optimal_values(mdp, discount)).max() <= solution.error_bound < np.inf
    assert solution.converged == (solution.error_bound <= tolerance)
    assert mdp.available[np.arange(STATES), solution.policy].all()
    if limit > 3 and tolerance > 1e-4 * np.abs(mdp.rewards).max() / (1 - discount) ** 2:
        assert solution.converged


@given(mdp=mdps(st.just(3)), discount=discounts, tolerance=st.sampled_from([1e-4, 1e-2]))
def test_solve_meets_its_tolerance(mdp, discount, tolerance):
    solution, exact = solve(mdp, discount, tolerance), optimal_values(mdp, discount)
    assert solution.converged
    assert np.abs(solution.values - exact).max() <= solution.error_bound <= tolerance
    assert (exact - policy_values(mdp, solution.policy, discount)).max() <= 2 * tolerance


@given(mdp=mdps(st.just(3)), discount=discounts, seed=st.integers(0, 99))
def test_policy_evaluation_stays_within_its_bound(mdp, discount, seed):
    policy = np.random.default_rng(seed).random((STATES, ACTIONS)) * mdp.available
    policy /= policy.sum(-1, keepdims=True)
    solution = planning.policy_evaluation(mdp, policy, discount)
    assert solution.converged
    assert np.abs(solution.values - policy_values(mdp, policy, discount)).max() <= solution.error_bound < np.inf


@given(mdp=mdps(st.just(3)), discount=st.sampled_from([0.5, 1.0]))
def test_finite_horizon_stays_within_its_bound(mdp, discount):
    solution, values = planning.finite_horizon(mdp, 6, discount), np.zeros(STATES)
    for step in reversed(range(6)):
        q = np.where(mdp.available, mdp.rewards + discount * dense(mdp) @ values, -np.inf)
        values = q.max(-1)
        assert np.abs(solution.values[step] - values).max() <= solution.error_bound < 1e-4 * np.abs(mdp.rewards).max()
        assert (values - q[np.arange(STATES), solution.policy[step]]).max() <= 2 * solution.error_bound


@pytest.mark.parametrize("name", ["FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4"])
def test_gymnasium_agrees_with_quantecon(name):
    from quantecon.markov import DiscreteDP

    env = gymnasium.make(name)
    states, actions = env.observation_space.n, env.action_space.n
    rewards, transitions = np.zeros((states + 1, actions)), np.zeros((states + 1, actions, states + 1))
    transitions[-1, :, -1] = 1
    for state, action in np.ndindex(states, actions):
        for probability, following, reward, ended in env.unwrapped.P[state][action]:
            transitions[state, action, -1 if ended else following] += probability
            rewards[state, action] += probability * reward
    theirs = DiscreteDP(rewards, transitions, 0.99).solve("vi", epsilon=1e-9, max_iter=10**4).v[:-1]
    np.testing.assert_allclose(solve(TabularMDP.from_gymnasium(env), 0.99, 1e-7).values, theirs, rtol=0, atol=1.01e-7)


@pytest.mark.newest
def test_solve_takes_the_precision_that_the_tolerance_needs():
    mdp = random_mdp(STATES, ACTIONS, 3).mdp
    in_float32 = jax.jit(
        lambda: planning.accumulate(mdp, np.zeros(STATES, int), np.ones(STATES), 0.5) + jax.numpy.sum(mdp.probabilities)
    )
    np.testing.assert_allclose(in_float32(), 2 + STATES * ACTIONS, rtol=1e-5)  # and it now holds the tables
    assert [solve(mdp, 0.9, tolerance).values.dtype for tolerance in (1e-2, 1e-9)] == [np.float32, np.float64]
    assert not jax.config.values["jax_enable_x64"]
    with pytest.warns(ConvergenceWarning, match="rounding allows no bound"):
        assert not solve(mdp, 0.9, 1e-18).converged
    with pytest.warns(ConvergenceWarning, match="limit of 2 iterations"):
        assert solve(mdp, 0.99, max_iterations=2)[2::2] == (False, 2)
    with pytest.warns(ConvergenceWarning, match="values overflow"):
        assert not solve(mdp.with_rewards(mdp.rewards * 1e308), 0.99).converged


def test_batches_of_mdps_rewards_and_discounts():
    members, gammas = [random_mdp(STATES, ACTIONS, 3, seed).mdp for seed in range(2)], [0.5, 0.9]
    batch, exact = TabularMDP.stack(members), list(map(optimal_values, members, gammas))
    np.testing.assert_allclose(solve(batch, gammas, 1e-7).values, exact, atol=1e-7)
    np.testing.assert_allclose(jax.vmap(planning.value_iteration)(batch, np.array(gammas)).values, exact, atol=1e-4)
    shared = solve(members[0].with_rewards(batch.rewards), 0.9, 1e-7).values
    np.testing.assert_allclose(shared[1], optimal_values(members[0].with_rewards(members[1].rewards), 0.9), atol=1e-7)
    with pytest.raises(UsageError, match=r"one batch axis, not \[2\] and \[3\]"):
        solve(batch, [0.1, 0.2, 0.3])


def test_a_batch_of_rewards_shares_its_transitions():
    mdp, rewards = random_mdp(200, 4, None).mdp, np.zeros((100, 200, 4))
    batched = jax.jit(
        jax.vmap(lambda mdp, rewards: planning.value_iteration(mdp.with_rewards(rewards), 0.9), (None, 0))
    )
    assert batched.lower(mdp, rewards).compile().memory_analysis().temp_size_in_bytes < 10 * mdp.probabilities.nbytes


@pytest.mark.parametrize("discount", [-0.1, 1.5, np.nan])
def test_a_discount_out_of_range_gives_no_result(discount):
    mdp = random_mdp(STATES, ACTIONS, 3).mdp
    with pytest.raises(UsageError, match="discount must be from 0 to 1"):
        solve(mdp, discount)
    solution = planning.value_iteration(mdp, discount, 1e-2, 10)
    assert not solution.converged and solution.error_bound == np.inf


def three_states(next_states, rewards):
    return TabularMDP.from_sparse(np.array(next_states)[..., None], np.ones((3, 2, 1)), rewards, terminal=[2])


def test_undiscounted_policies_get_on_where_waiting_ties():
    solution = solve(three_states([[0, 1], [0, 2], [2, 2]], [[0, 0], [0, 1], [0, 0]]), 1)
    assert solution.converged and solution.error_bound == np.inf
    assert (solution.values.tolist(), solution.policy[:2].tolist()) == ([1, 1, 0], [1, 1])


def test_a_costly_exit_is_not_taken_for_divergence():
    solution = solve(three_states([[0, 2], [2, 2], [2, 2]], [[-1, -3000], [0, 0], [0, 0]]), 1)
    assert solution.converged and solution.values[0] == -3000


@pytest.mark.parametrize(
    ("next_states", "rewards", "cause"),
    [
        ([[1, 2], [0, 2], [2, 2]], [[3, 0], [-2, 0], [0, 0]], "state 0 has no limit"),
        ([[2, 2], [1, 1], [2, 2]], [[0, 0], [-1e-7, -1], [0, 0]], "state 1 has no limit"),
        ([[0, 1], [2, 2], [2, 2]], [[0, 1], [-2, -2], [0, 0]], "never ends from state 0"),
    ],
)
def test_an_undiscounted_problem_that_cannot_converge_says_so(next_states, rewards, cause):
    with pytest.warns(ConvergenceWarning, match=cause):
        solution = solve(three_states(next_states, rewards), 1)
    assert not solution.converged and solution.iterations < 1000


def assert_optimal(mdp, solution, discount):
    """For MDPs too large to make dense: the policy's true values, which one backup must not improve."""
    rows, chosen = mdp.to_scipy(), np.arange(mdp.num_states) * mdp.num_actions + solution.policy
    system = scipy.sparse.eye_array(mdp.num_states) - discount * rows[chosen]
    values = scipy.sparse.linalg.spsolve(system.tocsc(), mdp.rewards.ravel()[chosen])
    gain = (mdp.rewards + discount * (rows @ values).reshape(mdp.rewards.shape)).max(-1) - values
    assert solution.converged and gain.max() < 1e-6
    assert np.abs(solution.values - values).max() < 1e-5


def test_a_large_maze_takes_fewer_sweeps_than_its_longest_way():
    symbols = np.where(np.random.default_rng(0).random((110, 110)) < 0.1, "#", ".")
    symbols[-1, -2:] = ".", "G"
    mdp = maze(symbols, slip=0.1, step_reward=-1).mdp
    solution = solve(mdp, 0.99, 1e-6)
    assert_optimal(mdp, solution, 0.99)
    assert solution.iterations < 100


def test_policy_iteration_on_a_large_sparse_mdp_that_mixes_slowly():
    table = random_mdp(600, 2, 2).mdp
    mdp = TabularMDP.from_sparse(table.next_states, table.probabilities, table.rewards, terminal=[0])
    with jax.enable_x64(True):
        solution = jax.device_get(planning.policy_iteration(mdp, 0.999, 1e-6))
    assert_optimal(mdp, solution, 0.999)
    assert solution.iterations < 20


def million_states_and_a_mesh():
    jax.config.update("jax_num_cpu_devices", 2)
    assert solve(random_mdp(1_000_000, 4, 4).mdp, 0.99).converged
    peak_kilobytes = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    assert 1024 * peak_kilobytes < 2e9

    mesh, mdp = jax.sharding.Mesh(jax.devices(), ("data",)), random_mdp(STATES + 1, ACTIONS, 3).mdp
    exact = functools.partial(optimal_values, mdp)
    np.testing.assert_allclose(solve(mdp, 0.9, 1e-7, mesh=mesh).values, exact(0.9), atol=1e-7)
    gammas = [0.1, 0.2, 0.3]
    np.testing.assert_allclose(solve(mdp, gammas, 1e-7, mesh=mesh).values, list(map(exact, gammas)), atol=1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_a_million_states_fit_in_2_gb_and_a_mesh_divides_states_or_batch():
    subprocess.run([sys.executable, __file__], check=True, timeout=300)


if __name__ == "__main__":
    million_states_and_a_mesh()
