"""At a low rank, a model fitted for value equivalence against one fitted by likelihood (Grimm et al. 2020)."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from ...agents.classical.transitions import Transition
from ...agents.limited.tables import ValueEquivalence, fit_low_rank, likelihood
from ...agents.tabular.models import CountModel
from ...envs.tabular.env import TabularEnv
from ...envs.tabular.mdp import TabularMDP
from ...envs.tasks.catch_table import catch_table
from ...envs.tasks.maze import maze
from ...envs.tasks.rooms import FOUR_ROOMS
from ...planning import solve, value_iteration
from ...planning.divergence import require_finite
from ..trials import GENERATOR
from . import low_rank_pole
from .figure import Figure, band, panels
from .policy_values import policy_values

SEEDS, DISCOUNT, LABELS = 10, 0.99, ("likelihood", "value equivalence")
SAMPLES, FUNCTIONS, RANKS = 30, 10, (3, 10, 30)  # samples are for each state and action
POLE_RANKS = 1, 2, 4


def make() -> Figure:
    plot, grid = panels(1, 3, size=(4.6, 3.9), title=f"Planning in models of low rank, {SEEDS} seeds")
    tasks = (
        ("Four rooms", RANKS, "share of the optimal value", functools.partial(_in_table, _endless_rooms())),
        ("Catch", RANKS, "share of the optimal value", functools.partial(_in_table, catch_table())),
        ("Cart-pole", POLE_RANKS, f"steps balanced, of {low_rank_pole.STEPS}", low_rank_pole.balance),
    )
    keys, rows, findings = jax.random.split(jax.random.key(0, impl=GENERATOR), SEEDS), [], []
    for axes, (name, ranks, measure, score) in zip(grid, tasks, strict=True):
        scores = require_finite(score(keys, ranks), f"a model of {name} diverged.")
        for label, curve in zip(LABELS, np.moveaxis(scores, -1, 0), strict=True):
            rows += [{"panel": name} | row for row in band(axes, ranks, curve, label, marker="o")]
        axes.set(title=name, xlabel="rank", ylabel=measure, xticks=ranks, ylim=0)
        axes.legend(loc="lower right")
        pairs = (f"{ve:.3g} to {mle:.3g} at rank {rank}" for rank, (mle, ve) in zip(ranks, scores.mean(0), strict=True))
        findings.append(f"{name}, value equivalence to likelihood: {', '.join(pairs)}.")
    return Figure(plot, rows, findings)


def _endless_rooms() -> TabularEnv:
    """Moves succeed 90% of the time, and each entry to the top right corner pays 1."""
    rooms = maze(FOUR_ROOMS.replace("G", "."), slip=0.1)
    mdp, corner = rooms.mdp, rooms.state_at(1, 11)
    paid = (mdp.next_states == corner) & (np.arange(mdp.num_states) != corner)[:, None, None]
    return TabularEnv(mdp.with_rewards((mdp.probabilities * paid).sum(-1)), rooms.starts, paid.astype(np.float32))


def _in_table(env: TabularEnv, keys: jax.Array, ranks: tuple[int, ...]) -> np.ndarray:
    """`[seeds, ranks, 2]`. The functions are the values of random deterministic policies, in the data's own model."""
    shape, optimal = (env.mdp.num_states, env.mdp.num_actions), solve(env.mdp, DISCOUNT).values.mean()
    counts = CountModel(*shape, env.mdp.probabilities.shape[-1])
    states, actions = jnp.indices((SAMPLES, *shape))[1:].reshape(2, -1)

    @jax.jit
    def gather(key: jax.Array) -> tuple[TabularMDP, jax.Array]:
        sample_key, policy_key = jax.random.split(key)
        following, rewards, ended = jax.vmap(env.sample)(jax.random.split(sample_key, len(states)), states, actions)
        data = counts.mdp(
            counts.fit(Transition(states, actions, rewards, 1.0 - ended, following, np.ones(len(states))))
        )
        policies = jax.random.randint(policy_key, (FUNCTIONS, shape[0]), 0, shape[1])
        return data, jax.vmap(policy_values, (None, 0, None))(data, policies, DISCOUNT)

    @functools.partial(jax.jit, static_argnums=3)
    def fit(key: jax.Array, data: TabularMDP, functions: jax.Array, rank: int) -> list[TabularMDP]:
        return [fit_low_rank(key, data, rank, loss) for loss in (likelihood, ValueEquivalence(functions))]

    @jax.jit
    def worth(model: TabularMDP) -> jax.Array:
        return policy_values(env.mdp, value_iteration(model, DISCOUNT, 1e-3).policy, DISCOUNT).mean()

    scores = []
    for key in keys:
        data = gather(key)
        scores.append([list(map(worth, require_finite(fit(key, *data, rank), "a fit diverged."))) for rank in ranks])
    return np.array(scores) / optimal
