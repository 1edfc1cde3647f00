import gc
import json
import logging
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import runs
from helpers.counting import LIMIT, CountingEnv, CountingPool, TinyAgent, TinyState, tiny
from helpers.runs import SMALL_LOOP, SMALL_MUZERO, TINY_AGENT
from planax.agents.protocols import LearnInfo
from planax.agents.replay import ONLINE
from planax.envs import FIRST, LAST, UsageError
from planax.launch import evaluate, load_policy, resume, train
from planax.launch.config.settings import LoopSettings
from planax.launch.loop import fused
from planax.launch.loop.schedule import Schedule
from planax.launch.session import Session
from planax.launch.training import Trainer


def run(out, env=CountingEnv, agent=tiny, steps=400, seed=0, **changes):
    overrides = SMALL_LOOP | {name.replace("_", ".", 1): value for name, value in changes.items()}
    return train(agent, env, steps=steps, seed=seed, out=out, overrides=overrides, quiet=True)


@pytest.mark.newest
def test_every_form_of_the_loop_stores_and_learns_the_same():
    run("fused")
    run("host replay", replay_location="host", replay_prefetch=0)
    run("pool", CountingPool, loop_lag=0)
    run("pool and host replay", CountingPool, loop_lag=0, replay_location="host", replay_prefetch=0)
    for other in "host replay", "pool", "pool and host replay":
        runs.assert_same_run("fused", other)
        np.testing.assert_equal(runs.saved_replay(other), runs.saved_replay("fused"))


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_steps_and_episodes_are_counted_without_resets(env):
    summary = run("run", env, loop_eval_every=150)
    stored = runs.saved_replay("run")
    step_type, count = stored["steps.timestep.step_type"], stored["steps.timestep.observation"][..., 0]
    action, discount = stored["steps.action"], stored["steps.timestep.discount"]
    was_last = step_type[:, :-1] == LAST
    np.testing.assert_array_equal(step_type[:, 1:] == FIRST, was_last)
    np.testing.assert_array_equal(count[:, 1:], np.where(was_last, 0, count[:, :-1] + 1))
    np.testing.assert_array_equal(discount[:, 1:] == 0, (action[:, :-1] == 2) & ~was_last)
    assert ((step_type == LAST) & (discount == 1) & (count == LIMIT)).any()

    ticks = runs.progress("run")["replay"]["ticks"]
    assert 400 <= summary.agent_steps < 400 + 16 and summary.agent_steps < 0.8 * 4 * ticks
    assert summary.updates == 2 * (ticks // 4 - 1)
    episodes = runs.rows("run")
    assert all(row["return"] == row["length"] * (row["length"] + 1) / 2 for row in episodes)
    played = sum(row["length"] for row in episodes if row["kind"] == "train")
    assert played + sum(runs.progress("run")["lengths"]) == summary.agent_steps
    assert sum(row["kind"] == "eval" for row in episodes) == 3 * 2


def test_the_run_folder_holds_what_is_documented():
    summary = run("run")
    config, stored = (json.loads(Path("run", f"{name}.json").read_text()) for name in ("config", "summary"))
    assert (config["format"], config["agent"], config["versions"]["jax"]) == (1, TINY_AGENT, jax.__version__)
    assert stored == {name: value for name, value in vars(summary).items() if name != "directory"}
    assert (stored["parameters"], stored["replay_size"]) == (2, 400)
    assert set(runs.rows("run")[0]) == {"kind", "agent_steps", "env_steps", "return", "length"}
    last = runs.rows("run", "metrics")[-1]
    times = {name: spent for name, spent in last.items() if name.startswith("time/")}
    assert sum(times.values()) == pytest.approx(last["seconds"])
    assert all(times[f"time/{name}"] > 0 for name in ("acting", "learning", "compiling"))
    assert b"return/eval" in next(Path("run").glob("events.out.tfevents.*")).read_bytes()


def test_sleeps_in_the_actors_or_the_learner_change_nothing():
    class SlowPool(CountingPool):
        delay = 0.003

    for out, env, delay in (("quick", CountingPool, 1e-9), ("actors", SlowPool, 1e-9), ("learner", CountingPool, 0.01)):
        run(out, env, agent_delay=delay)
    runs.assert_same_run("quick", "actors")
    runs.assert_same_run("quick", "learner")
    run("no lag", CountingPool, agent_delay=1e-9, loop_lag=0)
    assert runs.rows("no lag") != runs.rows("quick")


def test_the_length_of_a_compiled_call_changes_nothing(monkeypatch):
    run("long", loop_log_every=200)
    monkeypatch.setattr(fused, "SECONDS_PER_CALL", 0)
    run("short", loop_log_every=200)
    runs.assert_same_run("long", "short")


@pytest.mark.parametrize("env", ["cartpole", "envpool/CartPole-v1"])
def test_a_seed_gives_one_log_and_shares_no_stream_with_its_neighbour(env):
    for out, seed in ("first", 3), ("again", 3), ("neighbour", 4):
        run(out, env, seed=seed, steps=100, replay_capacity=1000)
    runs.assert_same_run("first", "again")
    seen = [runs.saved_replay(out)["steps.timestep.observation"].reshape(-1, 4) for out in ("first", "neighbour")]
    assert len(np.unique(np.concatenate(seen), axis=0)) == len(seen[0]) + len(seen[1])


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_nothing_compiles_after_warm_up(env, caplog):
    def compilations(out, steps):
        caplog.clear()
        with jax.log_compiles(), caplog.at_level(logging.WARNING):
            run(out, env, steps=steps, replay_capacity=64, loop_log_every=100, loop_checkpoint_seconds=0.2)
        return sum(message.startswith("Compiling") for message in caplog.messages)

    compilations("warm-up", 200)
    assert 0 < compilations("long", 1000) <= compilations("short", 200)


@given(ratio=st.floats(0.001, 3000), envs=st.integers(1, 64), chunks=st.integers(0, 10_000))
def test_the_schedule_keeps_the_ratio_in_python_and_in_int32(ratio, envs, chunks):
    schedule = Schedule.of(LoopSettings(envs=envs, chunk=4, replay_ratio=ratio, warmup=0), TinyAgent.sampling)
    due = schedule.due(4 * chunks)
    assert due == pytest.approx(ratio * envs * 4 * chunks / 8, rel=0.01, abs=1)
    assert due == schedule.due(np.array([4 * chunks], np.int32))[0]


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint():
    with pytest.raises(FloatingPointError, match="loss is nan"):
        run("run", agent_diverge_after=6, loop_checkpoint_seconds=0)
    assert runs.saved_agent("run")["params"][1] == 6


def test_parameters_that_an_update_ruined_are_not_saved_though_its_loss_was_finite(monkeypatch):
    learn = TinyAgent.learn

    def ruin(*arguments):
        (params,), info = learn(*arguments)
        return TinyState(jnp.where(params[1] == 8, jnp.inf, params)), info

    monkeypatch.setattr(TinyAgent, "learn", ruin)
    with pytest.raises(FloatingPointError, match="parameters are not finite"):
        run("run", loop_checkpoint_seconds=0, loop_log_every=8)
    assert runs.saved_agent("run")["params"][1] == 6


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_memory_and_disk_after_many_wraps_are_what_they_were_after_one(env, monkeypatch):
    held, save = [], Session.save

    def measure(session, run):
        save(session, run)
        gc.collect()
        held.append((sum(x.nbytes for x in jax.live_arrays()), len(list(run.folder.path.rglob("*.npz")))))

    monkeypatch.setattr(Session, "save", measure)
    monkeypatch.setattr(Trainer, "_save_or_stop", lambda *_, **__: None)
    for out, steps in ("one", 100), ("thirty", 2000):
        run(out, env, steps=steps, replay_capacity=64)
    assert held[0] == held[1]


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_an_agent_is_traced_once_for_training(env, monkeypatch):
    calls = []
    for name in "act", "relabel", "learn":
        method = getattr(TinyAgent, name)
        monkeypatch.setattr(TinyAgent, name, lambda *given, f=method: calls.append(f.__name__) or f(*given))
    run("run", env, steps=50, loop_eval_episodes=0)
    assert calls == ["act", "relabel", "learn"]


def test_an_observation_that_is_not_finite_is_named():
    class Broken(CountingEnv):
        def step(self, count, key, action):
            count, timestep = super().step(count, key, action)
            return count, timestep._replace(observation=timestep.observation / (count != 3))

    with pytest.raises(FloatingPointError, match="observation or a reward that is not finite"):
        run("run", Broken())


def test_objects_without_a_name_train_and_are_asked_for_again():
    agent, env = tiny(type("Specs", (), {"action": CountingEnv().action_spec()})), CountingEnv()
    run("run", env, agent, steps=100)
    with pytest.raises(UsageError, match="Pass it again, as agent="):
        resume("run", steps=200)
    assert resume("run", steps=200, agent=agent, env=env, quiet=True).agent_steps >= 200
    assert load_policy("run", agent=agent)(np.zeros(1)) in range(3)
    assert len(evaluate("run", episodes=300, agent=agent, env=env)["returns"]) == 300


@pytest.mark.parametrize(
    ("agent", "env"), [("muzero_reanalyze", "pgx/tic_tac_toe"), ("gumbel_muzero", "envpool/FrozenLake-v1")]
)
def test_agents_train_on_boards_and_pools(agent, env):
    summary = train(agent, env, steps=200, out="run", overrides=SMALL_MUZERO, quiet=True)
    assert summary.updates > 10 and np.isfinite(runs.rows("run", "metrics")[-1]["loss/total"])
    stored = runs.saved_replay("run")
    if legal := [stored[name] for name in stored if name.endswith("legal_actions")]:
        assert np.take_along_axis(legal[0], stored["steps.action"][..., None], -1).all()
        assert not stored["steps.extras.policy"][~legal[0]].any()


def test_muzero_trains_on_four_devices_and_resumes_on_two():
    def on(devices):
        return os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)}

    process = runs.start(
        "train", "gumbel_muzero", "catch", "--steps=200", "--out=run", *runs.flags(SMALL_MUZERO), env=on(4)
    )
    assert process.stderr.readline() == "device: 4 × cpu\n"
    runs.finish(process)
    before = runs.saved_replay("run")["steps.action"]
    assert len(np.unique(before, axis=0)) == 4  # each device has its own keys
    runs.finish(runs.start("resume", "run", "--steps=400", "--replay.location=host", env=on(2)))
    np.testing.assert_array_equal(runs.saved_replay("run")["steps.action"][:, : before.shape[1]], before)
    assert runs.progress("run")["agent_steps"] >= 400


class OnlineAgent(TinyAgent):
    """Remembers the newest count that it learned from, and stores that when it acts."""

    sampling = ONLINE

    def act(self, params, key, memory, timestep, mode):
        return jnp.zeros(len(memory), jnp.int32), memory, jnp.full(len(memory), params[1])

    def learn(self, state, key, batch):
        counts = batch.steps.timestep.observation[0, :, 0]
        wrong = (counts[1] != counts[0] + 1) & (batch.steps.timestep.step_type[0, 0] != LAST)
        return TinyState(jnp.array([0, counts[1]])), LearnInfo({"loss": wrong})


@pytest.mark.parametrize("env", [CountingEnv, CountingPool])
def test_an_online_agent_learns_from_a_step_before_it_acts_again(env):
    summary = run("run", env, OnlineAgent(3, None), steps=100, loop_chunk=1)
    stored = runs.saved_replay("run")
    np.testing.assert_array_equal(stored["steps.extras"][:, 1:], stored["steps.timestep.observation"][:, 1:, 0])
    assert summary.updates == runs.progress("run")["replay"]["ticks"]
    assert not any(row["loss"] for row in runs.rows("run", "metrics"))
