import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import runs
from planax.envs import UsageError
from planax.launch import dry_run, presets, read_settings
from planax.launch.cli import main
from planax.launch.config.run_config import new_config, stored_config


def refusal(arguments, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    message = capsys.readouterr().err
    assert stop.value.code == 2 and 1 <= len(message.splitlines()) <= 2, message
    return message


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("trian muzero cartpole", "Did you mean 'train'"),
        ("train muzer cartpole", "Did you mean 'muzero'"),
        ("train muzero CartPole-v1", "Did you mean 'cartpole'"),
        ("train muzero atri/breakout", "Did you mean 'atari/breakout'"),
        ("train muzero atari/brakeout", "Did you mean 'atari/breakout'"),
        ("train muzero", "Usage: planax train AGENT ENV"),
        ("train muzero cartpole --steps", "a value is missing"),
        ("train muzero cartpole --step 5", "Did you mean '--steps'"),
        ("train muzero cartpole --steps 0", "steps must be from 1"),
        ("train muzero cartpole --steps many", "steps must be a whole number"),
        ("train muzero cartpole --seed -1", "seed must be from 0"),
        ("train muzero cartpole --preset catc", "Did you mean 'catch'"),
        ("train muzero cartpole --preset atari", "is for atari/*"),
        ("train muzero cartpole --agent.simulation 5", "Did you mean 'agent.simulations'"),
        ("train muzero cartpole --agent.simulations -3", "agent.simulations must be at least 1"),
        ("train muzero cartpole --agent.simulations 2.5", "agent.simulations must be a whole number"),
        ("train muzero cartpole --agent.discount 1.5", "agent.discount must be at most 1"),
        ("train muzero cartpole --agent.learning-rate nan", "agent.learning_rate must be finite"),
        ("train muzero cartpole --agent.engine fast", "one of auto, mctx, loop_free"),
        ("train muzero cartpole --agent.temperatures 1 0.5", "one more entry"),
        ("train muzero cartpole --loop.devices 99", "JAX sees 1"),
        ("train muzero cartpole --replay.capacity 10", "replay.capacity must be at least"),
        ("train muzero cartpole --steps 1e10 --replay.capacity 1e10 --agent.history 2", "has room for"),
        ("train muzero cartpole --agent.blocks 1e6", "agent.blocks must be at most 256"),
        ("train muzero cartpole --agent.width 1e6", "Make its networks smaller"),
        ("train muzero cartpole --agent.batch_size 1e12", "Lower agent.batch_size"),
        ("train muzero cartpole --seeds 1 1 --dry-run", "different numbers"),
        ("train muzero pendulum", "needs discrete actions"),
        ("train dreamer_v3 atari/pong --env.size 84", "multiples of 16"),
        ("train dreamer_v3 catch --agent.size 13m", "one of 200k, 1m, 12m"),
        ("train dreamer_v3 catch --steps 1e9 --replay.capacity 1e9", "Set replay.capacity to"),
        ("train nowhere:agent cartpole", "cannot import 'nowhere'"),
        ("train helpers.counting:tin cartpole", "Did you mean 'helpers.counting:tiny'"),
        ("train muzero cartpole --seeds 1 1", "different numbers"),
        ("train muzero cartpole --seed 1 --seeds 2 3", "not both"),
        ("train muzero cartpole --loop.groups 2", "are for pools"),
        ("train muzero envpool/CartPole-v1 --loop.groups 3", "cannot share"),
        ("train muzero cartpole --coordinator 127.0.0.1:1 --out run", "give all of"),
        ("resume nowhere", "holds no run"),
        ("eval nowhere", "holds no run"),
    ],
)
def test_a_mistake_gets_a_short_message_and_changes_nothing(arguments, expected, capsys):
    assert expected in refusal(arguments, capsys)
    assert os.listdir() == []


def test_a_folder_that_holds_a_run_or_is_a_file_is_refused(capsys):
    Path("run").mkdir()
    Path("run/config.json").write_text("{")
    before = runs.snapshot(".")
    assert "already holds a run" in refusal("train muzero cartpole --out run", capsys)
    assert "is a file" in refusal("train muzero cartpole --out run/config.json/inner", capsys)
    assert "is damaged" in refusal("resume run", capsys)
    assert runs.snapshot(".") == before


@pytest.mark.parametrize("arguments", ["--help", "train --help", "list", "train muzero cartpole --agent.widht 3"])
def test_help_and_mistakes_do_not_import_jax(arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules));"
        "from planax.launch.cli import main; main()"
    )
    result = subprocess.run([sys.executable, "-c", code, *arguments.split()], capture_output=True, text=True)
    assert result.stdout.endswith("False\n") and result.returncode == (2 if "widht" in arguments else 0)


def test_a_dry_run_shows_settings_as_people_type_them_and_writes_nothing(capsys):
    small = "--agent.width 2 --agent.blocks 0 --agent.downsample_blocks 0,0,0 --agent.simulations 1 --loop.groups 1"
    typed = "--agent.temperatures 1 0.5 --agent.temperature-updates=1e3 --agent.max_grad_norm None --env.grey False"
    main(f"train muzero atari/pong --steps 10_000 --dry-run {typed} {small} --env.full-actions".split())
    printed = capsys.readouterr().out
    assert printed.startswith("device: 1 × cpu") and os.listdir() == []
    for line in "temperatures 1.0,0.5 ", "updates 1000 ", "norm none ", "grey false ", "full_actions true ", "memory: ":
        assert line in printed


@pytest.mark.parametrize(("agent", "preset"), [(a, p) for a, group in presets.PRESETS.items() for p in group])
def test_every_preset_resolves_and_survives_the_run_folder(agent, preset):
    env = {"": "catch", "dmc": "dmc/walker_walk"}.get(preset.only_for, preset.only_for)  # a task is checked when built
    config = new_config(agent, env, preset.name, None, 0, {})
    assert stored_config(config.to_json()).settings == config.settings


def test_a_users_environment_is_not_mistaken_for_a_built_in_by_its_name():
    assert presets.choose("muzero", "catch", None).name == "catch"
    assert presets.choose("muzero", "catcher:make", None).name == "general"


def test_doctor_checks_the_device_and_the_environments(capsys):
    with contextlib.suppress(SystemExit):  # pixels fail without a GL driver
        main(["doctor"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "ok      device: 1 × cpu" and any("atari/pong" in line for line in lines)
    assert all(line.startswith("ok") for line in lines[:7])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", "\ufeffsteps = 1e4\r\nagent.simulations = 7\r\n\r\n[Loop]\r\nreplay-ratio = 0.5\r\n"),
        ("a.YAML", "# mine\nsteps: 10_000\nagent:\n  simulations: 7\nloop.replay_ratio: 5e-1\n"),
        ("a.json", '{"steps": 10000, "agent": {"simulations": "7"}, "loop.replay_ratio": 0.5}'),
    ],
)
def test_settings_come_from_a_file_and_flags_override_them(name, text, monkeypatch):
    Path(name).write_text(text)
    monkeypatch.setattr(dry_run, "print_plan", lambda config, seeds: configs.append(config))
    configs = []
    main(f"train muzero cartpole --dry-run --settings {name}".split())
    Path("config.json").write_text(json.dumps(configs[0].to_json() | {"format": 1}))
    main(["train", "muzero", "cartpole", "--dry-run", "--settings", "config.json", "--agent.simulations", "9"])
    main(f"train muzero cartpole --dry-run --settings {Path(__file__).parents[2] / 'examples/settings.toml'}".split())
    found = [(config.steps, config.settings["agent"].simulations, config.loop.replay_ratio) for config in configs]
    assert found == [(10_000, 7, 0.5), (10_000, 9, 0.5), (100_000, 32, 8)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("simulations: 7", "Did you mean 'agent.simulations'"),
        ("agent: {width: 1}\nAgent.Width: 2", "sets agent.width twice"),
        ("agent:\n\twidth: 1", "line 2"),
        ("- 1", "must hold names"),
        ("agent: {width: {a: 1}}", "must be a number"),
    ],
)
def test_a_bad_file_of_settings_is_explained(text, expected, capsys):
    Path("a.yaml").write_text(text)
    assert expected in refusal("train muzero cartpole --settings a.yaml", capsys)


@given(text=st.text('agent.width:=[]{}&*-,1\n "', max_size=30), suffix=st.sampled_from([".toml", ".json", ".yaml"]))
def test_any_file_of_settings_is_read_or_refused(text, suffix):
    Path(f"a{suffix}").write_text(text)
    with contextlib.suppress(UsageError):
        assert all("." in name for name in read_settings(f"a{suffix}")["overrides"])
