"""Value iteration's error falls as γ^k, and prioritized sweeping reaches the same error with fewer updates."""

from typing import Any

import jax
import numpy as np

from ...envs.tasks.random_mdp import random_mdp
from ...envs.tasks.rooms import nine_rooms
from ...planning import finite_horizon, prioritized_sweeping, solve, value_iteration
from .figure import Figure, panels

DISCOUNTS, SWEEPS = (0.5, 0.8, 0.9, 0.95, 0.99), 150
MAZE_DISCOUNT, TOLERANCE, LEVELS, SLIPS = 0.99, 1e-4, (2, 3, 4), (0.0, 0.1)
SMALLEST_ERROR = 1e-8


def make() -> Figure:
    plot, (errors, savings) = panels(1, 2, size=(5.6, 4.2))
    with jax.enable_x64(True):
        (error_rows, rates), (saving_rows, factors) = _errors(errors), _savings(savings)
    return Figure(plot, error_rows + saving_rows, [rates, *factors])


def _errors(axes: Any) -> tuple[list[dict[str, Any]], str]:
    mdp, rows, rates = random_mdp().mdp, [], []
    for discount, exact in zip(DISCOUNTS, solve(mdp, DISCOUNTS, SMALLEST_ERROR / 20).values, strict=True):
        errors = np.abs(np.asarray(finite_horizon(mdp, SWEEPS, discount).values)[::-1] - exact).max(-1)
        errors = errors[errors > SMALLEST_ERROR]
        sweeps = np.arange(len(errors))
        limits = errors[0] * discount**sweeps
        axes.semilogy(sweeps, errors, linewidth=3, alpha=0.6, label=f"γ = {discount}")
        axes.semilogy(sweeps, limits, "k:", linewidth=1, label="γ^k × first error" if discount == DISCOUNTS[-1] else "")
        points = zip(sweeps, errors, limits, strict=True)
        rows += [{"task": "random", "discount": discount, "sweep": k, "error": e, "limit": top} for k, e, top in points]
        rates.append(f"{(errors[-1] / errors[-11]) ** 0.1:.3f} at γ = {discount}")
    axes.set(title="Value iteration on a random MDP", xlabel="sweeps k", ylabel="largest error")
    axes.set_ylim(top=1e5)
    axes.legend(loc="upper center", ncols=3, fontsize=9)
    return rows, f"Each sweep multiplies the error by {', '.join(rates)}."


def _savings(axes: Any) -> tuple[list[dict[str, Any]], list[str]]:
    rows, findings = [], []
    for slip, style in zip(SLIPS, ("o-", "s--"), strict=True):
        mdps = [nine_rooms(levels, slip=slip).mdp for levels in LEVELS]
        sizes = np.array([mdp.num_states for mdp in mdps])
        updates = {
            name: np.array([solver(mdp, MAZE_DISCOUNT, TOLERANCE).iterations for mdp in mdps]) * per_iteration
            for name, solver, per_iteration in (
                ("value iteration", value_iteration, sizes),
                ("prioritized sweeping", prioritized_sweeping, 1),
            )
        }
        for colour, (name, counts) in zip(("C0", "C1"), updates.items(), strict=True):
            axes.loglog(sizes, counts, style, color=colour, label=f"{name}, slip {slip:g}")
            task = {"task": "nine rooms", "discount": MAZE_DISCOUNT, "slip": slip, "method": name}
            rows += [task | {"states": size, "updates": count} for size, count in zip(sizes, counts, strict=True)]
        ratios = updates["value iteration"] / updates["prioritized sweeping"]
        savings = ", ".join(f"{ratio:.1f}× on {size:,} states" for ratio, size in zip(ratios, sizes, strict=True))
        findings.append(f"With slip {slip:g}, prioritized sweeping divides the updates by {savings}.")
    axes.set(title=f"Nine rooms, to within {TOLERANCE:g}", xlabel="states", ylabel="updates of one state")
    axes.legend()
    return rows, findings
