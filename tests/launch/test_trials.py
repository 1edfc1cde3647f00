import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import runs
from planax.agents.catalog import AGENTS
from planax.agents.linear.recipes import linear_dyna
from planax.agents.linear.settings import LinearDynaSettings
from planax.agents.tabular.agent import DynaQ
from planax.agents.tabular.recipes import dyna_q
from planax.agents.tabular.settings import DynaSettings
from planax.envs import Specs, UsageError, check_env, make
from planax.envs.tasks.maze import maze
from planax.envs.tasks.mountain_car import MountainCar
from planax.launch import load_policy, resume, train
from planax.launch.config.run_config import new_config
from planax.launch.loop.plan import make_plan
from planax.launch.trials import run_trials

ROOM = maze("S..\n..G", step_reward=-1, time_limit=6)
SPECS = Specs.of(ROOM)


class Unrandom(DynaQ):
    """Takes the first best action and plans by priority, so that its keys do not matter."""

    def choose(self, params, key, memory, timestep, mode):
        return params[timestep.observation].argmax(), memory, None


def test_a_trial_learns_what_the_common_loop_learns_resumed_or_not():
    parts = dyna_q(SPECS, DynaSettings(step_size=0.5, planning_steps=2, sweeping="prioritized"))
    agent = Unrandom(*(getattr(parts, field.name) for field in dataclasses.fields(parts)))
    online = {"loop.envs": 1, "loop.chunk": 1, "loop.eval_episodes": 0}
    train(agent, ROOM, steps=40, out="run", overrides=online, quiet=True)
    summary = resume("run", steps=100, agent=agent, env=ROOM, quiet=True)

    trials = run_trials(agent, ROOM, summary.updates, [7], measure=lambda state: state.table.visits.sum(), every=1)
    episodes, policy = runs.rows("run"), load_policy("run", agent=agent)
    np.testing.assert_array_equal(policy.params, trials.state.params[0])
    np.testing.assert_array_equal(
        trials.episodes(len(episodes)), [[[row[name] for row in episodes]] for name in ("return", "length")]
    )
    assert episodes[0]["length"] == 6 and episodes[-1]["length"] == 3 and trials.measured[0, -1] == 100
    assert policy(4) == 1
    with pytest.raises(UsageError, match=f"only {len(episodes)} of 99 episodes"):
        trials.episodes(99)


def test_planning_cuts_the_episodes_to_solve_the_maze_and_a_seed_decides_its_result():
    env = make("maze")
    trials = run_trials(dyna_q(Specs.of(env), DynaSettings(planning_steps=50)), env, 6000, [0, *range(15)])
    lengths = trials.episodes(8)[1]
    assert lengths[:, 5:].mean() < 20  # Q-learning takes over 100 steps here: see the figure's test
    assert (lengths[0] == lengths[1]).all() and len(np.unique(lengths, axis=0)) == 15


def test_divergence_is_an_error():
    agent = linear_dyna(SPECS, LinearDynaSettings(planning_steps=0, sweeping="random"), lambda state: jnp.full(1, 9.0))
    with pytest.raises(FloatingPointError, match="diverged for 2 of 2 seeds, the first being 4"):
        run_trials(agent, ROOM, 100, [4, 5])


def test_mistakes_are_refused():
    agent = dyna_q(SPECS)
    for arguments, options, message in (
        ((agent, ROOM, 10, 0), {}, "seeds × ticks"),
        ((agent, ROOM, 10**9, 10**9), {}, "seeds × ticks"),
        ((agent, ROOM, 10, [-1]), {}, "seed must be"),
        ((agent, ROOM, 10, 2), {"every": 3}, "every must divide"),
        ((dyna_q, ROOM, 10, 2), {}, "a built agent"),
        ((agent, lambda seeds: None, 10, 2), {}, "an Env written in JAX"),
    ):
        with pytest.raises(UsageError, match=message):
            run_trials(*arguments, **options)


@pytest.mark.parametrize(
    ("agent", "env", "message"),
    [
        ("q_learning", "cartpole", "Try linear_dyna"),
        ("dyna_q", "pendulum", "Try dreamer_v3"),
        ("linear_dyna", "catch", "Try dqn"),
    ],
)
def test_a_pairing_that_cannot_work_names_one_that_does(agent, env, message):
    with pytest.raises(UsageError, match=message):
        make_plan(new_config(agent, env, None, None, 0, {}))


def test_the_tiled_presets_build():
    for env, name in (MountainCar(), "gym/MountainCar-v0"), (make("cartpole"), "cartpole"):
        settings = new_config("linear_dyna", name, None, None, 0, {}).settings["agent"]
        state = jax.eval_shape(AGENTS["linear_dyna"](Specs.of(env), settings).init, jax.random.key(0))
        assert state.params.weights.size == settings.tilings * (settings.tiles + 1) ** len(settings.low)


def test_mountain_car_follows_the_conventions():
    check_env(MountainCar(time_limit=5))
