"""Linear Dyna on Boyan's chain and on Mountain Car (Sutton, Szepesvári, Geramifard and Bowling 2008)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.linear.recipes import linear_dyna
from ...agents.linear.settings import LinearDynaSettings
from ...envs.protocols import Specs
from ...envs.tasks.boyan import boyan_chain, boyan_features
from ...envs.tasks.mountain_car import MountainCar
from ...planning import solve
from ..trials import run_trials, trial
from .figure import Figure, band, panels

METHODS: dict[str, dict[str, Any]] = {
    "TD(0), no planning": {"planning_steps": 0},
    "Dyna-Random": {"planning_steps": 1, "sweeping": "random"},
    "Dyna-MG": {"planning_steps": 1, "sweeping": "prioritized"},
    "Dyna, visited states": {"planning_steps": 1, "sweeping": "visited"},
}
CHAIN_SEEDS, CHAIN_TICKS, STEP_SIZES, DECAY = 30, 4000, (0.03, 0.1, 0.3, 1.0), 1000
CAR_SEEDS, CAR_TICKS, EVERY = 8, 6000, 100
CAR: dict[str, Any] = {"discount": 1.0, "tilings": 4, "tiles": 6, "step_size": 0.1, "model_step_size": 0.1}


def make() -> Figure:
    plot, (chain, car) = panels(1, 2, size=(5.4, 4))
    (chain_rows, errors), (car_rows, episodes) = _predict(chain), _control(car)
    return Figure(plot, chain_rows + car_rows, [errors, episodes])


def _predict(axes: Any) -> tuple[list[dict[str, Any]], str]:
    chain, features, rows, findings = boyan_chain(), boyan_features(), [], []
    exact, ticks = solve(chain.mdp, 1.0).values, np.arange(EVERY, CHAIN_TICKS + 1, EVERY)

    def error(state: Any) -> jax.Array:
        return jnp.sqrt(jnp.square(features @ state.params.weights - exact)[1:].mean())

    for label, method in METHODS.items():

        def run(rate: Any, seed: jax.Array, method: dict[str, Any] = method) -> Any:
            settings = LinearDynaSettings(1.0, rate, rate, DECAY, task="prediction", **method)
            return trial(linear_dyna(Specs.of(chain), settings, features), chain, seed, CHAIN_TICKS, error, EVERY)

        grid = jax.jit(jax.vmap(jax.vmap(run, (None, 0)), (0, None)))(np.array(STEP_SIZES), np.arange(CHAIN_SEEDS))
        best = np.where(grid.diverged.any(1), np.inf, np.log(grid.measured).mean((1, 2))).argmin()
        if grid.diverged[best].any():
            raise FloatingPointError(f"{label} diverged at every step size.")
        errors = np.asarray(grid.measured[best])
        rows += [{"panel": "Boyan"} | row for row in band(axes, ticks, errors, f"{label}, α = {STEP_SIZES[best]:g}")]
        findings.append(f"{label} {errors[:, 9].mean():.1f} and {errors[:, -1].mean():.1f}")
    axes.set(
        title=f"Boyan's chain, {CHAIN_SEEDS} seeds", xlabel="ticks", ylabel="RMS error of the values", yscale="log"
    )
    axes.legend()
    return rows, f"Boyan's chain, error after {ticks[9]} and {ticks[-1]} ticks: {'; '.join(findings)}."


def _control(axes: Any) -> tuple[list[dict[str, Any]], str]:
    car, rows, findings, ticks = MountainCar(CAR_TICKS + 1), [], [], np.arange(EVERY, CAR_TICKS + 1, EVERY)
    for label, method in METHODS.items():
        agent = linear_dyna(Specs.of(car), LinearDynaSettings(**CAR, **method))
        finished = np.cumsum(run_trials(agent, car, CAR_TICKS, CAR_SEEDS).ended, -1)[:, ticks - 1]
        rows += [{"panel": "Mountain Car"} | row for row in band(axes, ticks, finished, label)]
        findings.append(f"{label} {finished[:, -1].mean():.1f}")
    axes.set(title=f"Mountain Car, {CAR_SEEDS} seeds", xlabel="ticks", ylabel="times at the top")
    axes.legend()
    return rows, f"Mountain Car, times at the top in {CAR_TICKS} ticks: {'; '.join(findings)}."
