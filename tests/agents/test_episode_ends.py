"""Each agent's targets, worked out by hand with γ = 1/2. Step t has the reward 2ᵗ, and every state is worth 100."""

import dataclasses
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import TimeStep

from helpers import tiny_agents as tiny
from helpers.muzero import KEY
from planax.agents.model_free.agent import Extras as QExtras
from planax.agents.muzero.agent import MuZeroState
from planax.agents.muzero.alphago.agent import Lesson
from planax.agents.muzero.targets import Extras
from planax.agents.protocols import Batch, Steps
from planax.envs import FIRST, LAST, MID

# The time of LAST and whether it terminates; then the root's two-step return, for one player and for two in turn.
ENDS = [
    (9, False, 2 + 2 + 25, 2 - 2 + 25),  # unfinished
    (2, True, 2 + 2, 2 - 2),
    (2, False, 2 + 2 + 25, 2 - 2 + 25),
    (1, True, 2, 2),  # the window starts on the last move
    (1, False, 2 + 50, 2 - 50),
]
LASTS, TERMINATED, ALONE, IN_TURN = map(np.array, zip(*ENDS, strict=True))


def windows(length, context=0, observation=None):
    """One for each of `ENDS`, with no extras."""
    times = np.tile(np.arange(-context, length), (len(ENDS), 1))
    last = times == LASTS[:, None]
    step_type = np.select([last, times == LASTS[:, None] + 1], [LAST, FIRST], MID)
    reward, discount = np.float32(2.0**times * (step_type != FIRST)), np.float32(~(last & TERMINATED[:, None]))
    observation = np.ones((*times.shape, 2), np.float32) if observation is None else observation
    return Steps(TimeStep(step_type, reward, discount, observation), np.zeros(times.shape, np.int32), None), times


def as_batch(steps):
    return Batch(jax.tree.map(jnp.asarray, steps), jnp.ones(len(steps.action)))


def biased(params, **biases):
    """Zeros, but for the last bias of each head that is named."""
    params = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), params)
    for head, bias in biases.items():
        params[head]["out"]["bias"] += bias
    return params


@pytest.mark.parametrize("name", [name for name in tiny.SEARCHING if name != "alphago"])
def test_value_targets_of_the_muzero_family_for_one_player_and_for_two(name):
    unroll = 0 if name in tiny.SIMULATING else 1
    agent = tiny.build(name, tiny.Scripted(masked=True, players=2), unroll=unroll, reanalyze=0.0, trace_decay=1.0)
    model = SimpleNamespace(discount=0.5, value=lambda params, key, stack: jnp.full(len(stack.actions), 100.0))
    relabel, (steps, times) = jax.jit(dataclasses.replace(agent, model=model).relabel), windows(agent.sampling.length)
    for players, expected in (1, ALONE), (2, IN_TURN):
        extras = Extras(None, np.full(times.shape, 100.0), times % players, 0 * times)
        batch = relabel(MuZeroState(None, None, None, 0), KEY, as_batch(steps._replace(extras=extras)))
        assert batch.labels.values[:, 0].tolist() == expected.tolist()


def test_alphago_learns_only_from_the_outcomes_of_games_that_were_played_out():
    agent, (steps, times) = tiny.build("alphago", tiny.Scripted(masked=True, players=2)), windows(4)
    outcome, known = agent.relabel(None, KEY, as_batch(steps._replace(extras=Lesson(0 * times, times % 2)))).labels
    assert known.tolist() == TERMINATED.tolist() and outcome[known].tolist() == [2 - 4, 2]


@pytest.mark.parametrize("name", tiny.MODEL_FREE)
def test_q_targets(name):
    agent = tiny.build(name, tiny.Scripted(), discount=0.5, sequence=1, burn_in=0)
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(agent.init, KEY))  # so Q is 0
    (steps, _), squash = windows(3, agent.sampling.context), agent.errors.rescaling.apply
    core = jax.tree.map(lambda x: x[:, None].repeat(2, 1), agent.network.core.start(len(ENDS)))
    batch = as_batch(steps._replace(extras=QExtras(core, None, None)))
    _, info = jax.jit(agent.learn)(state, KEY, batch._replace(labels=squash(jnp.full((len(ENDS), 3, 4), 100.0))))
    np.testing.assert_allclose(info.priorities, squash(np.float32(ALONE)), rtol=1e-4)
    assert info.metrics["value/target"] == pytest.approx(ALONE.mean(), rel=1e-3)


@pytest.mark.parametrize("name", tiny.DREAMERS)
def test_a_world_model_learns_to_stop_at_a_termination_and_not_at_a_time_limit(name):
    agent, (steps, times) = tiny.build(name, tiny.Scripted(), discount=0.5), windows(3)
    params, world = biased(jax.eval_shape(agent.init, KEY).params, **{"continue": 1.0}), agent.world

    @jax.jit
    def continue_losses(steps):
        start = jax.tree.map(lambda x: x[:, None], agent.start.store(world.rssm.zero_state(len(ENDS))))
        sequence = agent._sequence(steps._replace(extras=start))
        filtered = world.filter(params, sequence, world.rssm.latent.noise(KEY, sequence.reward.shape))
        return world.losses(params, sequence, filtered)["continue"].T, sequence.is_first.T

    losses, is_first = continue_losses(steps)
    targets = np.log1p(np.e) - losses  # the cross-entropy at a logit of 1
    np.testing.assert_allclose(targets, [[0.5, 0.5], [0.5, 0], [0.5, 0.5], [0, 0.5], [0.5, 0.5]], atol=1e-6)
    assert is_first.tolist() == (times[:, 1:] == LASTS[:, None] + 1).tolist()


@pytest.mark.parametrize("name", ["dreamer_v2", "dreamer_v1"])  # dreamer_v3 has its authors' numbers
def test_imagined_returns_are_discounted_by_the_continue_head_alone(name):
    agent = tiny.build(name, tiny.Scripted(), return_lambda=0.5)
    shapes, behaviour = jax.eval_shape(agent.init, KEY), agent.behaviour
    params = biased(shapes.params, reward=2.0, critic=100.0)  # and a chance of 1/2 to go on
    averages, start = (
        shapes.averages._replace(slow_critic=params["critic"], percentiles=None),
        agent.world.rssm.zero_state(1),
    )
    returns = jax.jit(lambda: behaviour.imagine(params, averages, start, behaviour.noise(KEY, 1)).returns)()
    assert returns[:, 0].tolist() == [2 + (50 + 52 / 2) / 2, 2 + 50]


@pytest.mark.parametrize("name", tiny.CLASSICAL)
def test_one_step_targets(name):
    """Window i goes from state i to state 5 + i, and no state follows those."""
    env = tiny.Scripted(tiny.NUMBERED.replace(num_values=10), tiny.DISCRETE.replace(num_values=1))
    planning = {"planning_steps": 0} if name == "linear_dyna" else {}  # its model is read below
    agent = tiny.build(name, env, discount=0.5, step_size=1.0, model_step_size=1.0, initial_value=100.0, **planning)
    steps, _ = windows(2, observation=np.arange(10, dtype=np.int32).reshape(2, 5).T)

    def learn(state):
        state = state._replace(params=state.params._replace(weights=jnp.full(10, 100.0))) if planning else state
        return agent.learn(state, KEY, as_batch(steps))[0].params

    params = jax.jit(lambda: learn(agent.init(KEY)))()
    values = params.weights if planning else params[:, 0]
    assert values.tolist() == [52, 52, 52, 2, 52] + [100] * 5
    if planning:
        assert params.model.transitions[:5, 0].sum(-1).tolist() == [1, 1, 1, 0, 1]
