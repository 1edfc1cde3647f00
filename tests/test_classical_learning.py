"""The classical agents with their default presets, and what their figures claim: `make test-learning`."""

import importlib
import statistics

import pytest

from helpers import runs
from planax.launch import train

pytestmark = pytest.mark.learning

# agent, environment, what is measured in evaluation, and the range for every seed
CASES = [
    ("q_learning", "maze", "length", (14, 18)),
    ("dyna_q", "maze", "length", (14, 18)),
    ("linear_dyna", "maze", "length", (14, 18)),
    ("q_learning", "hanoi", "length", (7, 7)),
    ("dyna_q", "four_rooms", "length", (1, 25)),
    ("dyna_q", "gym/FrozenLake-v1", "return", (0.5, 1)),
    ("linear_dyna", "cartpole", "return", (120, 500)),
    ("linear_dyna", "gymnax/MountainCar-v0", "return", (-180, 0)),
]


@pytest.mark.parametrize(("agent", "env", "measure", "limits"), CASES)
def test_learns(agent, env, measure, limits):
    folders = [train(agent, env, seed=seed, quiet=True).directory for seed in range(3)]
    means = [statistics.fmean(row[measure] for row in runs.rows(folder) if row["kind"] == "eval") for folder in folders]
    print(f"\n{agent} {env}, {measure}:", ", ".join(f"{mean:.4g}" for mean in means))
    assert all(limits[0] <= mean <= limits[1] for mean in means)


# figure, panel, then two (series, x): the first one's interval lies wholly under the second's
CLAIMS = {
    "dyna_maze": [
        ("Dyna maze", ("5 planning steps", 8), ("no planning", 8)),
        ("Dyna maze", ("50 planning steps", 4), ("5 planning steps", 4)),
        ("Shortcut maze", ("Dyna-Q", 6000), ("Dyna-Q+", 6000)),
    ],
    "successor_transfer": [
        ("rewards", ("the best known policy", 60_000), ("improved from ψ: random walk, no rewards", 60_000)),
        ("goals", ("policy of the nearest trained goal", 72), ("UVFA, unseen goals", 72)),
    ],
    "value_equivalence": [
        ("Four rooms", ("likelihood", 10), ("value equivalence", 10)),
        ("Catch", ("likelihood", 3), ("value equivalence", 3)),
    ],
    "affordances": [
        ("loss", ("50 trajectories", 0.1), ("50 trajectories", 0)),
        ("model", ("trained where a learned affordance holds", 1600), ("trained on everything", 1600)),
    ],
}


@pytest.mark.parametrize("figure", CLAIMS)
def test_a_figure_bears_out_its_claims(figure):
    made = importlib.import_module(f"planax.launch.figures.{figure}").make()
    print("", *made.findings, sep="\n")
    points = {(row["panel"], row["series"], row["x"]): row for row in made.rows}
    for panel, lower, higher in CLAIMS[figure]:
        assert points[panel, *lower]["high"] < points[panel, *higher]["low"]
