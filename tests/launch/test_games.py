"""What is done with a trained board-game agent: matches, playing it, pictures, and an exported policy."""

import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from helpers import runs
from planax.envs import UsageError, make
from planax.envs.adapters import pgx
from planax.envs.adapters.board_text import BoardText
from planax.launch import load_policy, match, resume, terminal_game, train
from planax.launch.cli import main
from planax.launch.storage import checkpoints

TINY = {"agent.simulations": 3, "agent.width": 8, "agent.head_width": 8, "agent.blocks": 0, "agent.batch_size": 8}


def test_a_trained_player(capsys, monkeypatch):
    gate = {"agent.gate_updates": 5, "agent.gate_games": 4, "agent.reanalyze": 0.5, "agent.dirichlet_fraction": 0}
    settings = runs.SMALL_LOOP | TINY | gate | {"loop.eval_episodes": 0}
    trained = train("alphago_zero", "pgx/tic_tac_toe", steps=400, out="run", overrides=settings, quiet=True).directory
    saved = runs.saved_agent(trained)
    assert saved["target_params.value_head.Dense_1.kernel"].any()  # some candidate passed the gate
    before = runs.snapshot(trained)

    with pytest.raises(SystemExit):
        main(f"eval {trained} --tree tree.png --video game.mp4".split())
    assert "must end in .gif or .webp" in capsys.readouterr().err and not Path("tree.png").exists()

    with (
        mock.patch.object(checkpoints, "load", wraps=checkpoints.load) as load,
        mock.patch.object(pgx, "Pgx", wraps=pgx.Pgx) as build,
        mock.patch("planax.launch.policy.unusable_gpu", return_value="a warning"),
    ):
        main(f"eval {trained} --against past --games 10 --episodes 1 --json".split())
    printed = capsys.readouterr()
    assert (load.call_count, build.call_count) == (1, 1) and printed.err.startswith("device: 1 × cpu\na warning\n")
    matches = json.loads(printed.out)["matches"]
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


class Scripted:
    """An agent that plays the given actions, in order."""

    def __init__(self, actions):
        self.actions = jnp.array(actions)

    def init_memory(self, env_index):
        return jnp.zeros_like(env_index)

    def act(self, params, key, moves, timestep, mode):
        return self.actions[moves // 2], moves + 1, ()


@pytest.mark.parametrize(
    ("game", "typed", "actions", "named", "rows"),
    [
        ("connect_four", "d,D,d,d", [0, 6, 0], "a g a", ["4 . . . X . . .", "1 O . . X . . O", "You win."]),
        ("othello", "d6,c5", [18, 20], "c6 e6", ["6 . . O O O . . .", "5 . . X X O . . .", "4 . . . X O . . ."]),
        ("hex", "b11,k1", [121, 1], "swap b11", ["11 . O . . . . . . . . .", "10 O . . . . . . . . . ."]),
    ],
)
def test_typed_moves_land_where_the_board_shows_them(game, typed, actions, named, rows, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed.replace(",", "\n")))
    terminal_game.play(SimpleNamespace(agent=Scripted(actions), params=None), make(f"pgx/{game}"), False, 0)
    shown = capsys.readouterr().out
    assert re.findall(r"agent plays (\w+)", shown) == named.split() and "not legal" not in shown
    assert set(rows) <= {line.strip() for line in shown.rpartition("\n\n")[2].splitlines()}


def test_chess_moves_are_named_through_en_passant_promotion_and_castling():
    env, key = make("pgx/chess"), jax.random.key(0)
    text, (state, timestep), step = BoardText(env), env.reset(key), jax.jit(env.step)
    for name in "e2e4 g8f6 e4e5 d7d5 e5d6 e7e6 d6c7 f8e7 c7b8n e8g8".split():  # noqa: SIM905
        state, timestep = step(state, key, text.moves(state, timestep.observation)[name])
    assert ["".join(row) for row in text.cells(timestep.observation)] == [
        *("rNbq.rk.", "pp..bppp", "....pn..", "........"),
        *("........", "........", "PPPP.PPP", "RNBQKBNR"),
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
