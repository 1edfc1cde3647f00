import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import TimeStep
from hypothesis import given
from hypothesis import strategies as st

from planax.agents.protocols import LearnInfo, Steps
from planax.agents.replay import History, Location, OnlineQueue, Prioritised, Replay, Sampling, Uniform
from planax.agents.replay.history import Recent
from planax.agents.replay.samplers import draw_in_proportion
from planax.envs import FIRST, LAST, MID

STREAMS, SLOTS, CHUNK, CONTEXT, LENGTH = 3, 23, 4, 2, 5
KEY = jax.random.key(0)
BY_SERIAL = Prioritised(lambda steps: steps.timestep.reward[:, CONTEXT] % 7, floor=0.5)


def numbered(ticks):
    """A chunk in which every field holds 1000 × stream + serial."""
    number = 1000 * jnp.arange(STREAMS)[:, None] + ticks + jnp.arange(CHUNK)
    real = number.astype(jnp.float32)
    return Steps(TimeStep(number, real, real, {"frame": number[..., None]}), number, {"value": real})


@functools.cache
def compiled(sampler):
    replay = Replay(Sampling(1, LENGTH, CONTEXT, observed=2, sampler=sampler), SLOTS)

    @jax.jit
    def fill(chunks):
        state = replay.init(numbered(0))
        return jax.lax.fori_loop(0, chunks, lambda _, state: replay.add(state, numbered(state.ticks)), state)

    return replay, fill, jax.jit(replay.sample, static_argnums=2)


@pytest.mark.parametrize("sampler", [Uniform(), BY_SERIAL])
@given(chunks=st.integers(2, 200))
def test_every_held_window_is_drawn_and_is_consecutive(sampler, chunks):
    _, fill, sample = compiled(sampler)
    batch, where = jax.device_get(sample(fill(chunks), KEY, 5000))
    ticks = chunks * CHUNK
    assert set(where.serial) == set(range(max(0, ticks - SLOTS) + CONTEXT, ticks - LENGTH + 1))
    expected = (1000 * where.stream + where.serial)[:, None] + np.arange(-CONTEXT, LENGTH)
    np.testing.assert_array_equal(batch.steps.timestep.observation["frame"][..., 0], expected[:, : CONTEXT + 2])
    for field in batch.steps.action, batch.steps.timestep.reward, batch.steps.extras["value"]:
        np.testing.assert_array_equal(field, expected)


def test_new_windows_are_drawn_by_their_first_priority_and_weights_undo_it():
    _, fill, sample = compiled(BY_SERIAL)
    batch, where = jax.device_get(sample(fill(30), KEY, 200_000))
    numbers, counts = np.unique(1000 * where.stream + where.serial, return_counts=True)
    masses = numbers % 7 + 0.5
    np.testing.assert_allclose(counts / counts.sum(), masses / masses.sum(), rtol=0.15)
    drawn = (1000 * where.stream + where.serial) % 7 + 0.5
    np.testing.assert_allclose(batch.weights, masses.mean() / drawn, rtol=1e-5)


def test_a_million_priority_updates_leave_no_drift():
    replay, fill, sample = compiled(BY_SERIAL)

    def churn(index, state):
        sample_key, priority_key = jax.random.split(jax.random.fold_in(KEY, index))
        _, where = replay.sample(state, sample_key, 1000)
        state = replay.add(state, numbered(state.ticks))  # so that some of the write-backs come too late
        scale = jnp.where(index < 900, 1e6, 1.0)
        return replay.update(state, where, LearnInfo({}, scale * jax.random.uniform(priority_key, (1000,))))

    state = jax.lax.fori_loop(0, 1000, churn, fill(10))
    _, where = jax.device_get(sample(state, KEY, 200_000))
    assert where.serial.min() == state.oldest + CONTEXT and where.serial.max() == state.ticks - LENGTH
    counts = np.zeros((STREAMS, SLOTS))
    np.add.at(counts, (where.stream, where.serial % SLOTS), 1)
    np.testing.assert_allclose(counts / counts.sum(), state.masses / state.masses.sum(), rtol=0.15)


def test_a_late_write_back_never_lands_on_newer_steps():
    replay, fill, _ = compiled(BY_SERIAL)
    state = fill(10)  # holds serials 17 to 39
    where = Location(jnp.array([0, 1, 2, 2]), jnp.array([5, 15, 30, 20]))
    refreshed = jnp.array([[True] * 4] * 3 + [[False] * 4])
    after = replay.update(state, where, LearnInfo({}, jnp.full(4, 99.0), {"value": -jnp.ones((4, 4))}, refreshed))
    changed = state.steps.extras["value"][after.steps.extras["value"] == -1]
    assert sorted(changed.tolist()) == [1017, 1018, 2030, 2031, 2032, 2033]
    assert sorted(state.steps.action[after.masses != state.masses].tolist()) == [2020, 2030]


def test_overlapping_write_backs_store_the_first_windows():
    replay, fill, _ = compiled(Uniform())
    where = Location(jnp.array([1, 1]), jnp.array([3, 4]))
    after = replay.update(fill(3), where, LearnInfo({}, extras={"value": jnp.array([[-1.0] * 2, [-2.0] * 2])}))
    assert after.steps.extras["value"][1, 2:7].tolist() == [1002, -1, -1, -2, 1006]


@given(st.integers(0, 1000))
def test_nothing_without_mass_is_drawn_across_a_wide_range(seed):
    random = np.random.default_rng(seed)
    masses = (10 ** random.uniform(-20, 8, 3000) * (random.random(3000) < 0.02)).astype(np.float32)
    index, total = jax.jit(draw_in_proportion, static_argnums=2)(jax.random.key(seed), masses, 2000)
    assert (masses[index] > 0).all()
    np.testing.assert_allclose(total, masses.sum(), rtol=1e-5)


def test_stacks_stop_at_the_episodes_start_and_agree_between_acting_and_replay():
    history = History(frames=3, actions=2)
    step_types = jnp.array([[FIRST, MID, MID, LAST, FIRST, MID, MID]])
    frames, actions = jnp.arange(1, 8, dtype=jnp.uint8)[None], jnp.arange(10, 17)[None]
    expected_frames = [[0, 0, 1], [0, 1, 2], [1, 2, 3], [2, 3, 4], [0, 0, 5], [0, 5, 6], [5, 6, 7]]
    expected_actions = [[-1, -1], [-1, 10], [10, 11], [11, 12], [-1, -1], [-1, 14], [14, 15]]
    memory = history.init_memory(jax.ShapeDtypeStruct((), jnp.uint8), 1)
    for time in range(7):
        memory, stack = history.observe(memory, frames[:, time], step_types[:, time])
        memory = history.remember(memory, actions[:, time])
        replayed = [history.stack(Recent(frames, step_types, actions), jnp.array([time]))] * (time >= 2)
        for one in [stack, *replayed]:
            assert one.frames.dtype == jnp.uint8
            assert (one.frames[0].tolist(), one.actions[0].tolist()) == (expected_frames[time], expected_actions[time])


def test_the_online_queue_gives_each_new_window_once_and_in_order():
    replay, fill, sample = compiled(OnlineQueue())
    span = CONTEXT + LENGTH

    def draw(state, count):
        _, where = sample(state, KEY, count)
        return replay.dequeue(state, count), list(zip(*np.array(where).tolist(), strict=True))

    state, first = draw(fill(4), 4)  # 16 ticks hold two whole windows in each stream
    state, second = draw(state, 4)
    assert first + second[:2] == [(stream, CONTEXT + span * index) for index in (0, 1) for stream in range(STREAMS)]
    assert state.taken.tolist() == draw(state, 4)[0].taken.tolist() == [2, 2, 2]
    assert len({serial for _, serial in draw(state, 200)[1]}) == 16 - span + 1  # the rest is uniform
    _, late = draw(fill(20), 3)  # what was overwritten while it waited is passed over
    assert late == [(stream, CONTEXT + 63) for stream in range(STREAMS)]
