"""What is done with a trained board-game agent: matches, playing it, pictures, and an exported policy."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

from helpers import runs
from planax.envs import UsageError, make
from planax.envs.adapters.board_text import BoardText
from planax.launch import load_policy, match, resume, train
from planax.launch.cli import main

TINY = {"agent.simulations": 3, "agent.width": 8, "agent.head_width": 8, "agent.blocks": 0, "agent.batch_size": 8}


def test_a_trained_player(capsys, monkeypatch):
    gate = {"agent.gate_updates": 5, "agent.gate_games": 4, "agent.reanalyze": 0.5, "agent.dirichlet_fraction": 0}
    settings = runs.SMALL_LOOP | TINY | gate | {"loop.eval_episodes": 0}
    trained = train("alphago_zero", "pgx/tic_tac_toe", steps=400, out="run", overrides=settings, quiet=True).directory
    saved = runs.saved_agent(trained)
    assert saved["target_params.value_head.Dense_1.kernel"].any()  # some candidate passed the gate
    before = runs.snapshot(trained)

    main(f"eval {trained} --against past --games 10 --episodes 1 --json".split())
    matches = json.loads(capsys.readouterr().out)["matches"]
    assert len(matches) == 4 and all(m["wins"] + m["draws"] + m["losses"] == 10 for m in matches.values())
    with pytest.raises(UsageError, match="Did you mean 'random'"):
        match(trained, ["randm"])

    cells = [f"{column}{row}" for column in "ABC" for row in "123"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(["z9", *cells])))
    main(f"play {trained} --second".split())
    shown = capsys.readouterr().out
    assert shown.startswith("You are O.\nThe agent plays ") and "'z9' is not legal" in shown
    assert shown.splitlines()[-1] in ("You win.", "You lose.", "A draw.")

    policy = load_policy(trained, simulations=7)
    assert policy.search_tree(policy.env.reset(jax.random.key(0))[1]).node_visits[0, 0] == 8
    assert runs.snapshot(trained) == before


def test_moves_are_named_as_the_board_is_drawn():
    env = make("pgx/connect_four")
    text, (state, timestep) = BoardText(env), env.reset(key := jax.random.key(0))
    for name in "ddb":
        state, timestep = jax.jit(env.step)(state, key, text.moves(state, timestep.observation)[name])
    assert text.draw(timestep.observation).splitlines()[-3:] == [
        " 2 . . . O . . .",
        " 1 . X . X . . .",
        "   a b c d e f g",
    ]


@pytest.mark.newest
def test_a_run_of_format_1_resumes_and_its_exported_policy_needs_only_jax():
    with zipfile.ZipFile(Path(__file__).with_name("format_1") / "muzero_reanalyze.zip") as archive:
        archive.extractall()
    logged, stored = runs.rows("muzero"), runs.saved_replay("muzero")["steps.action"]
    assert resume("muzero", steps=150, quiet=True).updates > 12
    assert runs.rows("muzero")[: len(logged)] == logged
    np.testing.assert_array_equal(runs.saved_replay("muzero")["steps.action"][:, : stored.shape[1]], stored)

    main(["export", "muzero", "policy.jax"])
    script = """
import sys, jax, numpy as np
policy = jax.export.deserialize(bytearray(open("policy.jax", "rb").read()))
state, board = np.zeros(policy.in_avals[0].shape, np.uint8), np.zeros((3, 3, 2), bool)
for only in 7, 2:
    seen = {"board": board, "legal_actions": np.arange(9) == only, "to_play": np.int8(0)}
    action, state = policy.call(state, seen, np.float32(0))
    print(action, any(name.startswith(("planax", "flax", "mctx")) for name in sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["7", "False", "2", "False"]
    with pytest.raises(SystemExit):
        main(["export", "muzero", "policy.jax"])
