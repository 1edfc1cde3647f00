"""What must hold for each built-in agent as it acts in a scripted environment and learns from that."""

import functools
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import tiny_agents as tiny
from helpers.muzero import shaken
from planax.agents.catalog import AGENTS
from planax.agents.networks.actions import DiscreteActions
from planax.agents.protocols import Diagnoses, RemembersMoves
from planax.envs import LAST

CASES = [*AGENTS, *(f"{name}/continuous" for name in tiny.CONTINUOUS_AGENTS if name != "planet")]
QUICK = "sampled_muzero", "dreamer_v2", "r2d2", *tiny.CLASSICAL


def environment(name, continuous):
    if continuous or name == "planet":
        return tiny.Scripted(action=tiny.CONTINUOUS)
    if name in tiny.CLASSICAL:
        return tiny.Scripted(tiny.NUMBERED)
    return tiny.Scripted(masked=True, players=2 if name in tiny.SEARCHING else 1)


@pytest.fixture(scope="module", params=tiny.cases(CASES, QUICK))
def case(request):
    """An agent with a past, and what it played after 0, 1 and 2 updates: AlphaGo's stages."""
    name, _, continuous = request.param.partition("/")
    env, encode = environment(name, continuous), DiscreteActions.encode
    past = {} if name in tiny.SIMULATING else {"history": 2, "action_history": 0 if continuous else 2, "unroll": 2}
    sampled = {"samples": 3} if name == "sampled_muzero" else {}
    agent = tiny.build(name, env, opening_moves=1, **past, **sampled)
    state, memory = shaken(agent, 0.05), agent.init_memory(jnp.arange(tiny.STREAMS))
    states = [state._replace(updates=np.int32(n)) for n in range(3)] if hasattr(state, "updates") else [state]

    def nan_out_of_range(self, action):
        return jnp.where(((action >= 0) & (action < self.size))[..., None], encode(self, action), jnp.nan)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DiscreteActions, "encode", nan_out_of_range)
        play = jax.jit(functools.partial(tiny.play, agent, env), static_argnums=2)
        replayed, update = (jax.jit(functools.partial(function, agent)) for function in (tiny.replayed, tiny.update))
        played = [jax.device_get(play(state, memory, "train")[0]) for state in states]
        lessons = [(state, jax.device_get(replayed(steps))) for state, steps in zip(states, played, strict=True)]
        yield SimpleNamespace(
            name=name, env=env, agent=agent, memory=memory, play=play, played=played, lessons=lessons, update=update
        )


def equal(one, other):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, one, other)))


def test_actions_are_legal_and_in_range_in_training_and_in_evaluation(case):
    for steps in *case.played, jax.device_get(case.play(case.lessons[-1][0], case.memory, "eval")[0]):
        assert (steps.action >= case.env.action.minimum).all() and (steps.action <= case.env.action.maximum).all()
        if case.env.masked:
            masks = steps.timestep.observation["legal_actions"]
            legal = np.take_along_axis(masks, steps.action[..., None], -1)[..., 0]
            assert legal[masks.any(-1)].all() and {0, 1, 2} == set(masks.sum(-1).flat)


def test_no_model_sees_an_action_out_of_range_and_an_empty_mask_leaves_all_finite(case):
    for steps, lesson in zip(case.played, case.lessons, strict=True):
        for path, leaf in jax.tree.leaves_with_path((steps, case.update(*lesson))):
            assert np.isfinite(leaf).all(), jax.tree_util.keystr(path)


def test_an_episode_after_a_reset_is_played_as_from_a_fresh_state(case):
    state = case.lessons[-1][0]
    fresh, used_memory = case.play(state, case.memory, "train")
    again, _ = case.play(state, used_memory, "train")
    if case.name == "r2d2":  # it stores the state that a step was met with, and its network clears that
        again = again._replace(extras=again.extras._replace(core=again.extras.core.at[:, 0].set(0)))
    assert equal(again, fresh)


def mirrored(case, action):
    spec = case.env.action
    return (spec.minimum + spec.maximum - action).astype(spec.dtype)


def tampered(case, batch, actions_at, extras_at):
    """With other actions and other real-valued extras where these `[B, T]` masks say."""

    def where(mask, new, old):
        return np.where(np.expand_dims(mask[:, : old.shape[1]], tuple(range(2, old.ndim))), new, old)

    steps = batch.steps
    action = where(actions_at, mirrored(case, steps.action), steps.action)
    extras = jax.tree.map(lambda x: where(extras_at, x + 0.5, x) if x.dtype.kind == "f" else x, steps.extras)
    return batch._replace(steps=steps._replace(action=action, extras=extras))


def test_the_action_after_last_is_never_trained_on(case):
    def learned(state, batch):
        state, info = case.update(state, batch)
        return state, info.metrics

    for state, batch in case.lessons:
        last, terminated = batch.steps.timestep.step_type == LAST, batch.steps.timestep.discount == 0
        # The value stored at a time limit is the bootstrap, so there only the action may change.
        assert equal(learned(state, tampered(case, batch, last, terminated)), learned(state, batch))
        assert terminated.any() and (last & ~terminated).any()
    state, batch = case.lessons[0]
    others = batch.steps.timestep.step_type != LAST
    assert not equal(learned(state, tampered(case, batch, others, others)), learned(state, batch))


def test_memory_that_holds_an_action_can_be_told_the_one_really_played(case):
    """A data set's steps are shown to the agent, and the states that it stores must follow the data's actions."""
    if case.name in (*tiny.SIMULATING, *tiny.CLASSICAL) or (case.name in tiny.SEARCHING and not case.env.masked):
        pytest.skip("its memory holds no action")
    assert isinstance(case.agent, RemembersMoves)
    steps, memory = case.play(case.lessons[-1][0], case.memory, "train")
    own = steps.action[:, -1]
    told = case.agent.remember(memory, mirrored(case, own))
    assert not equal(told, memory)
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=1e-6), case.agent.remember(told, own), memory)


CALIBRATION, GAIN = {"value/predicted", "value/target"}, {"search/kl_from_prior"}
BY_DEPTH = {"value_error/depth_0", "value_error/depth_2", "reward_error/depth_1", "reward_error/depth_2"}
MODEL_ERRORS = {"loss/dynamics", "reward_error/depth_1", "observation_error/depth_1", "observation_error/depth_2"}
DIAGNOSTICS = (
    dict.fromkeys(tiny.SEARCHING, CALIBRATION | GAIN | BY_DEPTH)
    | dict.fromkeys(tiny.SIMULATING, CALIBRATION | GAIN)
    | dict.fromkeys(tiny.DREAMERS, CALIBRATION | MODEL_ERRORS)
    | dict.fromkeys(tiny.MODEL_FREE, CALIBRATION)
    | dict.fromkeys(tiny.CLASSICAL, CALIBRATION | {"loss", "observation_error/depth_1", "reward_error/depth_1"})
    | {
        "q_learning": CALIBRATION | {"loss"},
        "planet": MODEL_ERRORS,
        "alphago": CALIBRATION | {"loss/supervised", "loss/rollout", "loss/reinforced", "loss/value"},
    }
)


def test_the_logs_hold_the_diagnostics_that_the_manual_lists(case):
    logged = [case.update(*lesson)[1].metrics for lesson in case.lessons]
    if isinstance(case.agent, Diagnoses):
        logged += [jax.jit(case.agent.diagnostics)(case.lessons[-1][0], jax.random.key(0), case.lessons[-1][1])]
    measured = {name for metrics in logged for name, value in metrics.items() if abs(value) > 0}
    assert DIAGNOSTICS[case.name] - measured == set()
