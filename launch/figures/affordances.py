"""What affordances save in planning, in loss from little data, and in a model's error (Khetarpal et al. 2020)."""

import functools
import timeit
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ...agents.classical.transitions import Transition, random_transitions
from ...agents.limited.affordances import Affordances
from ...agents.limited.networks import NextObservation
from ...agents.tabular.models import CountModel
from ...envs.protocols import Specs
from ...envs.tabular.env import TabularEnv
from ...envs.tabular.mdp import TabularMDP
from ...envs.tasks.maze import MOVES
from ...envs.tasks.pachinko import pachinko
from ...planning import policy_iteration, value_iteration
from ...planning.affordances import achievement, afforded, moves, partial_planner, restrict
from ...planning.divergence import require_finite
from .figure import Figure, band, panels
from .policy_values import policy_values

DISCOUNT, TOLERANCE = 0.99, 1e-4
SIDES, REPEATS, KAPPA = (9, 25, 65, 129), 9, 0.5
SEEDS, SIDE, LENGTH, TRAJECTORIES, KAPPAS = 32, 11, 10, (50, 150, 500, 5000), (0, 0.1, 0.2, 0.4, 0.7, 1)
WALL_SEEDS, STRIDE, NOISE, SAMPLES = 8, 0.25, 0.01, (100, 400, 1600)

Panel = tuple[list[dict[str, Any]], str]


def make() -> Figure:
    plot, grid = panels(1, 3, size=(4.8, 4))
    rows, findings = [], []
    for axes, name, draw in zip(grid, ("time", "loss", "model"), (_time, _loss, _partial_model), strict=True):
        own_rows, finding = draw(axes)
        rows += [{"panel": name} | row for row in own_rows]
        findings.append(finding)
        axes.legend(fontsize=9)
    return Figure(plot, rows, findings)


def _time(axes: Any) -> Panel:
    """Half of all moves succeed, so the threshold removes just the moves into a wall, and the values stay optimal."""
    ratios, shares, gaps = [], [], []
    for side in SIDES:
        grid = pachinko(side, slip=0.5)
        partial = restrict(grid.mdp, afforded(achievement(grid.mdp, moves(grid)), KAPPA))
        planners = functools.partial(value_iteration, jax.device_put(grid.mdp)), partial_planner(partial)
        full, restricted = (planner(DISCOUNT, TOLERANCE).values for planner in planners)
        seconds = np.array([[_seconds(planner) for planner in planners] for _ in range(REPEATS)])
        ratios.append(seconds[:, 1] / seconds[:, 0])
        shares.append(float(partial.available.mean()))
        gaps.append(float(jnp.abs(full - restricted).max()))
    rows = band(axes, SIDES, np.transpose(ratios), f"time, {REPEATS} repeats", marker="o")
    rows += band(axes, SIDES, [shares], "pairs afforded", linestyle="--")
    axes.axhline(1, color="0.5", linestyle=":")
    axes.set(title=f"Value iteration on Pachinko, κ = {KAPPA}", xlabel="side of the grid", ylim=0, xticks=SIDES)
    axes.set_ylabel("share of that with all actions")
    times = ", ".join(f"{ratio.mean():.0%} at side {side}" for ratio, side in zip(ratios, SIDES, strict=True))
    return rows, f"Planning takes {times} of the time with all actions. No value falls by more than {max(gaps):.1g}."


def _seconds(planner: Any) -> float:
    """The best of three. Processor time is too coarse for a solve that takes under a millisecond."""
    return min(timeit.repeat(lambda: jax.block_until_ready(planner(DISCOUNT, TOLERANCE)), number=1, repeat=3))


def _loss(axes: Any) -> Panel:
    """Each seed draws every action's chance of success. An untried action is modelled as going anywhere."""
    grid = pachinko(SIDE, slip=0.5)
    (states, actions), random = grid.mdp.rewards.shape, np.random.default_rng(0)
    counts = CountModel(states, actions, 4)
    success = random.uniform(0.1, 1, (SEEDS, states, actions, 1))
    chances = np.where(np.arange(4) == 0, success, (1 - success) / 3) * ~grid.mdp.terminal[:, None, None]

    @jax.jit
    def losses(key: jax.Array, chances: jax.Array) -> jax.Array:
        true = grid.mdp.replace(probabilities=chances, rewards=(chances * grid.outcome_rewards).sum(-1))
        steps = random_transitions(TabularEnv(true, grid.starts, grid.outcome_rewards), key, TRAJECTORIES[-1], LENGTH)
        achieved, optimal = achievement(true, moves(grid)), policy_iteration(true, DISCOUNT, TOLERANCE).values

        def from_data(trajectories: jax.Array) -> jax.Array:
            used = jnp.arange(len(steps.weight)) % TRAJECTORIES[-1] < trajectories
            table = counts.fit(steps._replace(weight=steps.weight * used))
            seen = counts.mdp(table)
            transitions = jnp.where(table.visits[..., None] > 0, seen.dense(), 1 / states)
            model = TabularMDP.from_dense(transitions, seen.rewards, terminal=true.terminal)

            def loss(kappa: jax.Array) -> jax.Array:
                policy = policy_iteration(restrict(model, afforded(achieved, kappa)), DISCOUNT, TOLERANCE).policy
                return (optimal - policy_values(true, policy, DISCOUNT)).mean()

            return jax.lax.map(loss, jnp.array(KAPPAS))

        return jax.lax.map(from_data, jnp.array(TRAJECTORIES))

    results = np.array(list(map(losses, jax.random.split(jax.random.key(0), SEEDS), chances)))
    rows, findings = [], []
    for count, curve in zip(TRAJECTORIES, np.swapaxes(results, 0, 1), strict=True):
        rows += band(axes, KAPPAS, curve, f"{count} trajectories", marker="o")
        means = curve.mean(0)
        findings.append(f"{means[0]:.3f} and {means.min():.3f} at κ = {KAPPAS[means.argmin()]} from {count}")
    axes.set(title=f"Planning in a counted model, {SEEDS} seeds", xlabel="κ: 0 affords all, 1 the surest action")
    axes.set(ylabel="mean loss of value", yscale="log")
    return rows, f"Loss with all actions and at the best threshold: {'; '.join(findings)} trajectories."


def _partial_model(axes: Any) -> Panel:
    """A point takes strides in a square with a wall down the middle. A stride that would hit a wall does not happen."""
    world = Specs(specs.Array((2,), np.float32), specs.DiscreteArray(4))
    linear, strides = NextObservation(world, ()), jnp.asarray(STRIDE * MOVES)

    def moved(step: Transition) -> jax.Array:
        return MOVES @ (step.next_observation - step.observation) > STRIDE / 2

    def sample(key: jax.Array, count: int) -> tuple[Transition, jax.Array]:
        place_key, noise_key = jax.random.split(key)
        places, actions = jax.random.uniform(place_key, (count, 2), minval=-1), jnp.arange(count) % 4
        targets = places + strides[actions]
        free = (jnp.abs(targets) < 1).all(-1) & (targets[:, 0] * places[:, 0] > 0)
        following = jnp.where(free[:, None], targets, places) + NOISE * jax.random.normal(noise_key, places.shape)
        return Transition(places, actions, jnp.zeros(count), jnp.ones(count), following, jnp.ones(count)), free

    classifier = Affordances(world, (32, 32), completed=moved)

    @jax.jit
    def errors(key: jax.Array, count: int) -> jax.Array:
        (steps, _), (unseen, free) = (sample(own, SAMPLES[-1]) for own in jax.random.split(key))
        steps = jax.tree.map(lambda array: array[jnp.arange(len(array)) % count], steps)
        learned = classifier.fit(key, steps)

        def error(data: Transition) -> jax.Array:
            predicted: Any = linear.apply(linear.fit(key, data), unseen.observation, unseen.action)
            return jnp.linalg.norm(predicted - unseen.observation - strides[unseen.action], axis=-1).mean(where=free)

        right = (classifier.achievement(learned, unseen.observation, unseen.action) >= 0.5) == free
        return jnp.array([error(steps), error(classifier.only_afforded(learned, steps)), right.mean()])

    keys = jax.random.split(jax.random.key(0), WALL_SEEDS)
    results = require_finite(np.array([[errors(key, count) for count in SAMPLES] for key in keys]), "a fit diverged.")
    rows = band(axes, SAMPLES, results[..., 0], "trained on everything", marker="o")
    rows += band(axes, SAMPLES, results[..., 1], "trained where a learned affordance holds", marker="o")
    axes.set(title=f"A linear model among walls, {WALL_SEEDS} seeds", xlabel="transitions", xticks=SAMPLES, ylim=0)
    axes.set_ylabel(f"error on free strides of {STRIDE}")
    full, partial, right = results[:, -1].mean(0)
    return (
        rows,
        f"Learned affordances are {right:.1%} right. They take a model's error from {full:.3f} to {partial:.3f}.",
    )
