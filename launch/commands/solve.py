"""The command that solves a finite MDP exactly."""

import math
import warnings
from collections.abc import Mapping

from ...envs.errors import UsageError
from ..config.overrides import convert
from ..user_files import new_file


def solve(
    overrides: Mapping[str, str],
    mdp: str,
    /,
    discount: str = "0.99",
    tolerance: str = "1e-4",
    json: bool = False,
    out: str | None = None,
    plot: str | None = None,
) -> None:
    """Compute a finite MDP's optimal values and policy. Change a task or a map with --env.FIELD VALUE.

    Args:
        mdp: maze, four_rooms, nine_rooms, hanoi, random_mdp, gym/ID, a text map, an .npz file, or a CSV file with the
            columns state, action, next state, probability and reward.
        discount: from 0 to 1.
        tolerance: the largest error allowed in any value.
        json: print one JSON object.
        out: write the values and the policy to a new .csv, .json or .npz file.
        plot: draw a grid's values and policy in a new .png, .svg or .pdf file.
    """
    gamma, accuracy = convert("discount", discount, float), convert("tolerance", tolerance, float)
    if not 0 <= gamma <= 1:
        raise UsageError(f"the discount must be from 0 to 1, not {discount}.")
    if not 0 < accuracy < math.inf:
        raise UsageError(f"the tolerance must be above 0, not {tolerance}.")
    table = None if out is None else new_file(out, (".csv", ".json", ".npz"))
    picture = None if plot is None else new_file(plot, (".png", ".svg", ".pdf"))

    from ..solving.sources import load

    problem = load(mdp, overrides)
    if picture and problem.symbols is None:
        raise UsageError(f"--plot draws grids, and {mdp} is not one.")

    from ...planning.exact import solve as solver
    from ..runtime import enable_compilation_cache
    from ..solving import results

    enable_compilation_cache()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", solver.ConvergenceWarning)
        solution = solver.solve(problem.mdp, gamma, accuracy)
    if json:
        print(results.as_json(problem, solution, gamma))
    if not solution.converged:
        raise SystemExit(f"planax: {problem.with_state_names(str(caught[-1].message))}")
    if not json:
        print(results.describe(problem, solution, gamma, accuracy))
    if table:
        results.write(table, problem, solution, gamma)
    if picture:
        results.draw(picture, problem, solution, gamma)
