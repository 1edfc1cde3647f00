import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from planax.launch.cli import main

ROBOT = """state,action,next_state,probability,reward
high,search,high,0.75,2.5
high,search,low,0.25,2.5
high,wait,high,1,1
low,search,low,0.5,2.5
low,search,high,0.5,-3
low,recharge,high,1,0
low,sell,sold,1,12.25
"""
HIGH = 2.5 / (1 - 0.9 * 0.75 - 0.9**2 * 0.25)  # search when high, and recharge when low
HEADER = "state,action,next state,probability,reward\n"


def solved(capsys, name, text, *options):
    if text is not None:
        Path(name).write_bytes(text.encode())
    main(["solve", name, "--discount", "0.9", "--tolerance", "1e-7", "--json", *options])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    "text", [ROBOT, "\ufeffRobot\r\n\r\n" + ROBOT.replace(",", ";").replace("0.75", "75%").replace(".", ",").title()]
)
def test_a_table_is_solved_under_its_own_names(capsys, text):
    result = json.loads(json.dumps(solved(capsys, "robot.csv", text)).lower())
    assert (result["states"], result["policy"]) == (["high", "low", "sold"], ["search", "recharge", None])
    assert result["values"] == pytest.approx([HIGH, 0.9 * HIGH, 0], abs=1e-7)


def test_results_are_printed_and_written_and_names_stay_text(capsys):
    Path("robot.csv").write_text(ROBOT.replace("high", "=1+1"))
    main(["solve", "robot.csv", "--discount", "0.9", "--out", "values.csv"])
    assert "low    18.367" in capsys.readouterr().out
    with open("values.csv") as file:
        first = next(csv.DictReader(file))
    assert (first["state"], float(first["value"]), first["action"]) == (
        "'=1+1",
        pytest.approx(HIGH, abs=1e-4),
        "search",
    )


def test_a_map_is_solved_and_drawn(capsys):
    Path("map.txt").write_text("S#G\n...\n")
    main(["solve", "map.txt", "--discount", "1", "--env.step_reward", "-1", "--plot", "map.png", "--out", "map.npz"])
    assert "↓ # G\n→ → ↑" in capsys.readouterr().out
    assert np.load("map.npz")["values"].tolist() == [-3, 0, -2, -1, 0]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_arrays_names_and_gymnasium(capsys):
    np.savez("mdp.npz", transitions=[[[0, 1]], [[0, 1]]], rewards=[[2], [1]])
    assert solved(capsys, "mdp.npz", None)["values"] == pytest.approx([11, 10], abs=1e-7)
    assert solved(capsys, "hanoi", None, "--env.discs", "2")["values"][0] == pytest.approx(-2.71, abs=1e-7)
    assert solved(capsys, "gym/CliffWalking-v1", None)["values"][36] == pytest.approx(-(1 - 0.9**13) / 0.1, abs=1e-7)


def test_a_problem_that_cannot_converge_fails_with_its_cause():
    Path("robot.csv").write_text(ROBOT)
    with pytest.raises(SystemExit, match="the value of state 'high' has no limit"):
        main(["solve", "robot.csv", "--discount", "1", "--out", "values.csv"])
    assert not Path("values.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("solve m.csv", ROBOT.replace("0.75", "0.7"), "line 2: state 'high', action 'search': the probabilities sum"),
        ("solve m.csv", HEADER + "0,0,0,1.5,0\n0,0,1,-0.5,0", "line 3: state 0, action 0: the probability is -0.5"),
        ("solve m.csv", HEADER + "0,0,1,1,0\n1,0,7,1,0", "line 3: state 1, action 0: the next state 7 is out of range"),
        ("solve m.csv", HEADER + "home,go,Home,1,0", "'Home' and 'home' differ only in case"),
        ("solve m.csv --env.slip 0.1", ROBOT, "does not apply"),
        ("solve m.csv --plot m.png", ROBOT, "is not one"),
        ("solve m.csv --out m.csv", ROBOT, "already exists"),
        ("solve m.txt", "S..", "no goal"),
        ("solve m.npz", "text", "not an .npz file"),
        ("solve missing.csv", None, "is not a file"),
        ("solve fourrooms", None, "Did you mean 'four_rooms'?"),
        ("solve gym/Frozenlake-v1", None, "Did you mean 'FrozenLake-v1'?"),
        ("solve gym/CartPole-v1", None, "no transition table"),
        ("solve maze --discount 1.1", None, "from 0 to 1"),
        ("reproduce hanoy", None, "Did you mean 'hanoi'?"),
    ],
)
def test_mistakes_name_their_cause(capsys, arguments, text, message):
    if text is not None:
        Path(arguments.split()[1]).write_text(text)
    with pytest.raises(SystemExit) as stop:
        main(arguments.split())
    assert stop.value.code == 2 and message in capsys.readouterr().err


def test_names_are_printed_under_an_ascii_locale(monkeypatch):
    Path("robot.csv").write_bytes(ROBOT.replace("high", "höhe").encode())
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii", write_through=True))
    main(["solve", "robot.csv", "--discount", "0.9"])
    assert "höhe   20.408" in printed.getvalue().decode()


def test_reproduce_writes_a_plot_and_its_data_beside_earlier_ones(capsys):
    Path("four-rooms-options.csv").write_text("mine")
    main(["reproduce", "four-rooms-options", "--out", "."])
    assert "options: every state has a value after 2 sweeps" in capsys.readouterr().out
    assert Path("four-rooms-options.csv").read_text() == "mine" and Path("four-rooms-options-2.png").exists()
    assert len(Path("four-rooms-options-2.csv").read_text().splitlines()) == 1 + 3 * 5 * 104


@pytest.mark.learning
def test_the_other_figures_bear_out_their_claims():
    from planax.launch.figures import hanoi, inventory, value_iteration

    assert all(row["iterations"] == row["published"] for row in hanoi.make(8).rows)
    assert all(row["error"] <= row["limit"] + 1e-9 for row in value_iteration.make().rows if "error" in row)
    final = {row["method"]: row["return"] for row in inventory.make(runs=2).rows}
    assert final["one-step greedy"] < final["random"] < final["PFVI"] < min(final["LOFVI"], final["LAVI"])
