"""`solve`: validates an MDP, and picks the method and the precision."""

import math
import warnings
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP
from .backup import NARROW
from .batches import Problems
from .bounds import ROUNDINGS, Solution
from .evaluation import DIRECT_STATES
from .iteration import MAX_ITERATIONS, modified_policy_iteration, policy_iteration, value_iteration
from .ordered import sweep_from_goals
from .undiscounted import unbounded_state, unearned_state

TRIAL_ITERATIONS = 40
MAX_MATRIX_ENTRIES = 2**26  # in the dense matrices of a batch's policies
FIRST_CHECK = 256  # sweeps before an undiscounted problem is first checked for divergence


class ConvergenceWarning(UserWarning):
    """`solve` returns a result that does not meet the tolerance. The message says why."""


def solve(
    mdp: TabularMDP,
    discount: Any,
    tolerance: float = 1e-4,
    max_iterations: int = MAX_ITERATIONS,
    mesh: Mesh | None = None,
) -> Solution:
    """The optimal values, to within `tolerance`, and a greedy policy, as NumPy. It runs eagerly.

    The MDP, its rewards alone, or the discount may have a leading batch axis, and the result then has it too.
    A `mesh` divides the batch among its devices, or with no batch the states.
    """
    if not 0 < tolerance < math.inf:
        raise UsageError(f"the tolerance must be above 0, not {tolerance}.")
    if not 1 <= max_iterations < 2**31:
        raise UsageError(f"max_iterations must be from 1 to {2**31 - 1:,}, not {max_iterations}.")
    given = Problems.of(mdp, discount)
    mdp.validate()
    with jax.enable_x64(True):
        problems = given.on_devices(_precision(given, tolerance), mesh)
        route = _discounted if given.discount.max() < 1 else _undiscounted
        solution, cause = route(problems, float(tolerance), int(max_iterations))
        solution = given.trim(solution)
    if not np.all(solution.converged):
        if not np.isfinite(solution.values).all():
            cause = "the values overflow. Scale the rewards down"
        if np.max(solution.iterations) >= max_iterations:
            cause = cause or f"it reached the limit of {max_iterations:,} iterations"
        cause = cause or f"rounding allows no bound under {np.max(solution.error_bound):.1e}. Raise the tolerance"
        warnings.warn(f"did not converge: {cause}.", ConvergenceWarning, stacklevel=2)
    return solution


def _precision(problems: Problems, tolerance: float) -> type:
    """float32 if its rounding takes less than a quarter of the tolerance, however large the values turn out."""
    discount, width = float(problems.discount.max()), problems.mdp.probabilities.shape[-1]
    largest_reward = max(float(problems.mdp.rewards.max()), -float(problems.mdp.rewards.min()))
    relative = float(np.finfo(np.float32).eps) / 2 * (ROUNDINGS + 5 + (width if width > NARROW else 0))
    in_range = 1e-20 < largest_reward < 1e20 and relative < (1 - discount) / 16
    return np.float32 if in_range and relative * largest_reward < tolerance / 4 * (1 - discount) ** 2 else np.float64


def _discounted(problems: Problems, tolerance: float, budget: int) -> tuple[Solution, None]:
    """Modified policy iteration is quickest where states mix fast. Where it is slow, linear solves take over."""
    values, spent = None, 0
    if not problems.batch and problems.is_on_one_cpu():
        values, spent = sweep_from_goals(problems.mdp, problems.discount, tolerance, budget - 1)
    # In a batch, picking out each member's policy costs more than its cheaper sweeps save.
    sweeping = value_iteration if problems.batch else modified_policy_iteration
    stages = [(sweeping, TRIAL_ITERATIONS), (policy_iteration, TRIAL_ITERATIONS), (sweeping, budget)]
    mdp = problems.mdp
    is_dense = mdp.next_states is None or mdp.num_states <= DIRECT_STATES
    if is_dense and problems.discount.size * mdp.num_states**2 > MAX_MATRIX_ENTRIES:
        del stages[1]
    while True:
        solver, most = stages.pop(0)
        solution = problems.run(solver, tolerance, min(most, budget - int(np.max(spent))), values)
        values, spent = solution.values, spent + np.asarray(solution.iterations)
        converged = np.asarray(solution.error_bound) <= tolerance
        if converged.all() or np.max(spent) >= budget or not stages:
            return solution._replace(converged=converged, iterations=spent), None


def _undiscounted(problems: Problems, tolerance: float, budget: int) -> tuple[Solution, str | None]:
    """Value iteration, in stretches that double, with a search for a proof of divergence between them."""
    values, policy = problems.zeros(np.float64), problems.zeros(np.int32)
    spent, stretch, causes = 0, FIRST_CHECK, {}
    while True:
        solution = problems.run(value_iteration, tolerance, min(stretch, budget - int(np.max(spent))), values, policy)
        values, policy, converged, _, iterations = jax.tree.map(np.array, solution)
        spent = spent + iterations
        for index, mdp in problems.undiscounted_members(~converged):
            if index not in causes and (state := unbounded_state(mdp, values[index])) is not None:
                causes[index] = f"at a discount of 1, the value of state {state} has no limit. Use a discount below 1"
        running = ~converged & (iterations == stretch)
        if np.max(spent) >= budget or all(tuple(index) in causes for index in np.argwhere(running)):
            break
        stretch *= 2
    for index, mdp in problems.undiscounted_members(converged):
        if (state := unearned_state(mdp, values[index], policy[index], tolerance)) is not None:
            converged[index] = False
            causes[index] = f"at a discount of 1, the policy never ends from state {state}. Use a discount below 1"
    return solution._replace(converged=converged, iterations=spent), next(iter(causes.values()), None)
