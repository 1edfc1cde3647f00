from pathlib import Path

import numpy as np
import pytest

from helpers import runs
from planax.agents.muzero.alphago.game_files import read_games
from planax.agents.muzero.alphago.teachers import Recorded
from planax.envs import UsageError, make
from planax.launch import load_policy, train


@pytest.mark.parametrize(
    "text",
    [
        "4 0 8\n1 2\n",
        "\ufeffGames of 2026\r\nmove 1;move 2;move 3\r\n\r\n4;0;8\r\n1;2;\r\n;;\r\n",
        '"4","0","8"\n[1, 2]  # resigned\n',
    ],
)
def test_games_are_read_as_people_save_them(text):
    Path("games.txt").write_text(text)
    assert read_games(Path("games.txt"), 9)[1].tolist() == [[4, 0, 8], [1, 2, -1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 0\n4 9", "line 2: '9' is not an action from 0 to 8"),
        ("4 0\nb2 a1", "line 2: 'b2' is not an action"),
        ("title\n", "holds no game"),
        ("4 0\n\n0 3 1 4 2 5", "line 3: move 6, 5, is not legal"),
    ],
)
def test_a_bad_game_is_named_by_its_line(text, message):
    Path("games.txt").write_text(text)
    with pytest.raises(UsageError, match=message):
        _ = Recorded(make("pgx/tic_tac_toe"), "games.txt").moves


def test_each_stage_plays_and_trains_its_own_part():
    Path("games.txt").write_text("0 3 1 4 2\n")
    small = {"width": 8, "blocks": 0, "batch_size": 16, "supervised_updates": 150, "reinforce_updates": 50}
    small |= {"games": "games.txt", "learning_rate": 0.02, "snapshots": 2}
    overrides = {f"agent.{name}": value for name, value in small.items()}
    overrides |= {"loop.envs": 8, "loop.warmup": 100, "loop.replay_ratio": 2, "loop.eval_episodes": 0}
    train("alphago", "pgx/tic_tac_toe", steps=2500, out="run", overrides=overrides, quiet=True)
    for row in (row for row in runs.rows("run", "metrics") if row.get("stage") in (0, 1, 2)):
        learning = {name for name in ("supervised", "rollout", "reinforced", "value") if row[f"loss/{name}"]}
        assert learning <= [{"supervised", "rollout"}, {"reinforced"}, {"value"}][int(row["stage"])]

    stored = runs.saved_replay("run")
    assert all((row["length"], row["return"]) == (5, 1) for row in runs.rows("run")[:100])  # the recorded game
    game = np.cumsum(stored["steps.timestep.step_type"] == 0, axis=1) + 1000 * np.arange(8)[:, None]
    assert np.unique(game[stored["steps.extras.stage"] == 2], return_counts=True)[1].max() == 1  # one position a game

    Path("games.txt").unlink()
    policy = load_policy("run")
    params, kernel = policy.params.params, lambda net: net["params"]["layers_1"]["Dense_1"]["kernel"]
    first, second = kernel(policy.params.snapshots)
    assert (
        (first == kernel(params.supervised)).all()
        and (first != second).any()
        and (second != kernel(params.reinforced)).any()
    )
    opening = {"board": np.zeros((1, 3, 3, 2), bool), "legal_actions": np.ones((1, 9), bool)}
    assert policy.agent.networks.policy(params.supervised, opening).argmax() == 0 and kernel(params.value).any()
