"""New rewards by successor features (Barreto et al. 2017), and new goals by a UVFA (Schaul et al. 2015)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.classical.transitions import Transition
from ...agents.gvf import UVFA, ActionHorde, improved_action, successor_features
from ...agents.tabular.recipes import q_learning
from ...agents.tabular.settings import QLearningSettings
from ...envs.protocols import Specs
from ...envs.tasks.maze import Maze, maze, read_map
from ...envs.tasks.rooms import FOUR_ROOMS
from ...planning import action_values, value_iteration
from ..trials import run_trials, trial
from .figure import Figure, band, panels
from .policy_values import policy_values

DISCOUNT, SLIP, SEEDS = 0.95, 0.1, 16
EXITS = ((1, 1), (1, 11), (11, 1), (11, 11))
TICKS, EVERY = 60_000, 2000
GOAL_SEEDS, TRAINED_GOALS, HELD_OUT = 4, (8, 24, 72), 32
OPEN_ROOMS = FOUR_ROOMS.replace("G", ".")


def make() -> Figure:
    plot, (rewards, goals) = panels(1, 2, size=(5.6, 4.2))
    (reward_rows, transfer), (goal_rows, reach) = _new_rewards(rewards), _new_goals(goals)
    return Figure(plot, reward_rows + goal_rows, [transfer, reach])


def _new_rewards(axes: Any) -> tuple[list[dict[str, Any]], str]:
    """Each corner is an exit, and a task says what each pays. The known policies each make for one exit."""
    symbols = read_map(OPEN_ROOMS)
    symbols[tuple(np.transpose(EXITS))] = "G"
    rooms = maze(symbols, slip=SLIP)
    mdp, specs, exits = rooms.mdp, Specs.of(rooms), np.flatnonzero(rooms.mdp.terminal)
    arrivals = (mdp.next_states[..., None] == exits).astype(np.float32)

    def task(weights: jax.Array) -> Any:
        return mdp.with_rewards((mdp.probabilities * (arrivals @ weights)).sum(-1))

    def features(step: Transition) -> jax.Array:
        return step.next_observation == exits

    def share(weights: jax.Array, policy: jax.Array) -> jax.Array:
        return (
            policy_values(task(weights), policy, DISCOUNT).sum() / value_iteration(task(weights), DISCOUNT).values.sum()
        )

    known = jax.vmap(lambda weights: value_iteration(task(weights), DISCOUNT).policy)(jnp.eye(len(exits)))
    horde = ActionHorde(specs, successor_features(known, features, DISCOUNT), step_size=0.2)

    def psi(state: Any) -> jax.Array:
        return jax.vmap(horde.predict, (None, 0))(state.params, jnp.arange(mdp.num_states))

    def compare(seed: jax.Array, weights: jax.Array, psis: jax.Array) -> tuple[jax.Array, ...]:
        scratch = q_learning(specs, QLearningSettings(DISCOUNT, step_size=0.2, initial_value=1.0))
        paid = dataclasses.replace(rooms, outcome_rewards=arrivals @ weights)
        greedy = trial(scratch, paid, seed, TICKS, lambda state: state.params.argmax(-1), EVERY).measured
        policies = jnp.vstack([improved_action(psis, weights), greedy, known])
        shares = jax.vmap(share, (None, 0))(weights, policies)
        return *jnp.split(shares[: -len(known)], 2), jnp.full(len(psis), shares[-len(known) :].max())

    psis = run_trials(horde, rooms, TICKS, SEEDS, measure=psi, every=EVERY).measured
    tasks = np.random.default_rng(0).uniform(0.2, 1, (SEEDS, len(exits)))
    curves = jax.jit(jax.vmap(compare))(np.arange(SEEDS), tasks, psis)
    labels = "improved from ψ: random walk, no rewards", "Q-learning on the task itself", "the best known policy"
    rows, ticks = [], np.arange(EVERY, TICKS + 1, EVERY)
    for label, curve in zip(labels, curves, strict=True):
        rows += [{"panel": "rewards"} | row for row in band(axes, ticks, curve, label)]
    axes.set(title=f"A new task for each of {SEEDS} seeds", xlabel="ticks", ylabel="share of the optimal value")
    axes.legend(loc="lower right")
    improved, scratch, single = (f"{curve[:, -1].mean():.1%}" for curve in curves)
    return rows, f"Share of the optimal value: improved {improved}, Q-learning {scratch}, best known policy {single}."


def _new_goals(axes: Any) -> tuple[list[dict[str, Any]], str]:
    rooms = maze(OPEN_ROOMS)
    states, places = np.arange(rooms.mdp.num_states), jnp.asarray((rooms.cells - 6) / 3)
    values, network = jax.vmap(lambda goal: _goal_values(rooms, goal), out_axes=1)(states), UVFA(4)

    def success(policies: jax.Array, goals: jax.Array) -> jax.Array:
        """The share of starts from which `[S, G]` actions lead to their goal."""
        following = jnp.where(states[:, None] == goals, goals, jnp.take_along_axis(rooms.neighbours, policies, 1))
        for _ in range(7):  # each round doubles the steps taken
            following = jnp.take_along_axis(following, following, 0)
        return (following == goals).mean()

    def fit(key: jax.Array, count: int) -> jax.Array:
        order = jax.random.permutation(key, states)
        seen, unseen = order[:count], order[-HELD_OUT:]
        params = network.fit(key, places, places[seen], values[:, seen])
        policies = jnp.argmax(network.apply(params, places, places), -1)  # pyright: ignore[reportArgumentType]
        nearest = seen[jnp.abs(places[unseen, None] - places[seen]).sum(-1).argmin(-1)]
        pairs = (policies[:, seen], seen), (policies[:, unseen], unseen), (values[:, nearest].argmax(-1), unseen)
        return jnp.array([success(*pair) for pair in pairs])

    keys, run = jax.random.split(jax.random.key(0), GOAL_SEEDS), jax.jit(fit, static_argnums=1)
    shares, rows = np.array([[run(key, count) for count in TRAINED_GOALS] for key in keys]), []
    labels = "UVFA, goals it was trained on", "UVFA, unseen goals", "policy of the nearest trained goal"
    for label, curve in zip(labels, np.moveaxis(shares, -1, 0), strict=True):
        rows += [{"panel": "goals"} | row for row in band(axes, TRAINED_GOALS, curve, label, marker="o")]
    axes.set(title=f"New goals, {GOAL_SEEDS} seeds", xlabel=f"goals trained on, of {len(states)}", ylim=(0, 1.02))
    axes.set_ylabel("share of starts that reach the goal")
    axes.legend(loc="lower right")
    seen, unseen, nearest = (f"{share:.0%}" for share in shares[:, -1].mean(0))
    reach = f"{seen} of those and {unseen} of unseen goals; the nearest trained goal's policy reaches {nearest}"
    return rows, f"Trained on {TRAINED_GOALS[-1]} goals, the UVFA reaches {reach}."


def _goal_values(rooms: Maze, goal: jax.Array) -> jax.Array:
    """`[S, A]` optimal values, for a reward of 1 on arriving at the goal and nothing after."""
    arrives = rooms.neighbours == goal
    mdp = rooms.mdp.replace(probabilities=rooms.mdp.probabilities * ~arrives[..., None], rewards=1.0 * arrives)
    return action_values(mdp, value_iteration(mdp, DISCOUNT).values, DISCOUNT)
