"""Each reader gives the clean result or a `UsageError`, however a file was saved, typed or damaged."""

import contextlib
import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from dm_env import specs
from hypothesis import example, given
from hypothesis import strategies as st

from helpers.fake_runs import write_run
from helpers.mdps import dense
from planax.envs import UsageError
from planax.envs.tasks import maze
from planax.launch import read_settings, report
from planax.launch.config.run_config import new_config
from planax.launch.reports import score_files
from planax.launch.reports.formats import as_text
from planax.launch.solving import array_file
from planax.launch.solving.sources import load
from planax.launch.storage import datasets, replay_files

HEADER = "state,action,next state,probability,reward\n"
TEXTS = {
    "scores.csv": 'method,task,seed,score\na,pong,1,-1.5\na,pong,2,"3"\nb,Qbert,1,1200.5\n',
    "table.csv": HEADER.replace("\n", ",done\n") + "0,go,1,0.25,1,0\n0,go,0,3/4,-2.5,0\n1,stay,2,1,0,1\n",
    "map.txt": "####\nS.H#\n#.G#\n",
    "a.toml": "steps = 1e4\n[agent]\nsimulations = 7\ntemperatures = [1, 0.5, 0.25]\n",
    "a.yaml": "steps: 10_000\nagent:\n  simulations: 7\n  temperatures: [1, 0.5, 0.25]\n",
    "a.json": '{"steps": 10000, "agent": {"simulations": 7, "temperatures": [1, 0.5, 0.25]}}',
}
SLIPS = [*"\"',;|\t\n\r .-0%/()[]{}:=#&*!²٣\0é", "", "nan", "1e999", "9" * 400, "null", "!!int ", "<<: ", "&a ", "*a"]
JUNK = st.sampled_from([None, True, -1, 0, 1.5, 10**400, float("nan"), "", "x", [], [1], {}, {"x": 1}])
STEPS = {"observation": specs.Array((3,), np.float32), "action": specs.DiscreteArray(2)}


def read(name, content=None):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    if name == "scores.csv":
        return report(name, benchmark="atari100k").own[0].scores
    if name == "steps.npz":
        return list(datasets.read_parts(Path(name), STEPS))
    if name.startswith("a."):
        found = read_settings(name)
        return new_config("muzero", "cartpole", found.get("preset"), found.get("steps"), 0, found["overrides"])
    problem = load(name, {})
    problem.mdp.validate()
    return problem


def archive(header=None, compressed=False, **arrays):
    (np.savez_compressed if compressed else np.savez)(file := io.BytesIO(), **arrays)
    if header is not None:
        with zipfile.ZipFile(file, "a") as members:
            members.writestr("header.json", json.dumps(header))
    return file.getvalue()


def mdp_file(**changes):
    arrays = {"next_states": [[[1]], [[1]]], "probabilities": np.ones((2, 1, 1)), "rewards": [[2.0], [1.0]]}
    return archive(**arrays | changes)


def data_set(header=None, **changes):
    described = {"format": 1, "env": "mine", "specs": {}, "streams": 2, "ticks": 4, "parts": 1} | (header or {})
    arrays = {"observation": np.arange(24.0).reshape(2, 4, 3), "action": np.ones((2, 4), int)} | changes
    return archive(described, True, **{f"0/{name}": array for name, array in arrays.items() if array is not None})


@st.composite
def damaged(draw, content, slips):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        content = content[:start] + draw(slips) + content[start + draw(st.integers(0, 3)) :]
    return content


@st.composite
def saved(draw, rows):
    """Rows of text and numbers as a spreadsheet, pandas, R or a typist might write them."""
    separator, mark = draw(st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]))
    style = draw(st.sampled_from(["{}", "{:.1f}", "{:.4f}", "{:.18e}"]))
    title, order = draw(st.sampled_from([str, str.upper, str.title])), draw(st.permutations(range(len(rows[0]))))
    cells = [[cell if isinstance(cell, str) else style.format(cell).replace(".", mark) for cell in row] for row in rows]
    cells = [[row[column] for column in order] for row in [list(map(title, cells[0])), *cells[1:]]]
    if draw(st.booleans()):
        cells = [[str(index or ""), *row, "a, b;\nc" if index else "notes"] for index, row in enumerate(cells)]
    cells.insert(draw(st.integers(0, len(cells))), [""] * draw(st.integers(0, 5)))
    quoting, end = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])), draw(st.sampled_from(["\n", "\r\n"]))
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=end).writerows(cells)
    return draw(st.sampled_from(["", "\ufeff", "My results, May\n\n"])) + text.getvalue()


halves = st.integers(-5000, 5000).map(lambda number: number / 2)


@given(st.data(), st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), halves), min_size=6, max_size=6))
def test_a_transition_table_reads_the_same_however_it_was_saved(data, outcomes):
    rows, transitions, rewards = [HEADER.strip().split(",")], np.zeros((3, 2, 3)), np.zeros((3, 2))
    for (state, action), (*successors, reward) in zip(np.ndindex(3, 2), outcomes, strict=True):
        rows += [[state, action, successor, 0.5, reward] for successor in successors]
        np.add.at(transitions[state, action], successors, 0.5)
        rewards[state, action] = reward
    problem = read("table.csv", data.draw(saved(rows)))
    assert problem.state_names == [0, 1, 2] and problem.action_names == [0, 1]
    np.testing.assert_equal((dense(problem.mdp), problem.mdp.rewards), (transitions, rewards))


@given(st.data(), st.dictionaries(st.sampled_from(["pong", "qbert", "ms_pacman"]), halves, min_size=1))
def test_scores_read_the_same_however_they_were_saved(data, scores):
    rows = [["task", "seed", "score"], *([task, "7", score] for task, score in scores.items())]
    assert read("scores.csv", data.draw(saved(rows))) == {task: {"7": score} for task, score in scores.items()}


@given(
    st.lists(st.text("#.SGH", min_size=3, max_size=3), min_size=1, max_size=4),
    st.sampled_from(["", " ", "\t"]),
    st.sampled_from(["\n", "\r\n", " \n", "\n\n", "\n   "]),
    st.sampled_from([str, str.lower]),
)
def test_a_map_reads_the_same_however_it_was_typed(rows, gap, end, case):
    assert maze.read_map(case("".join(end + gap.join(row) for row in rows))).tolist() == list(map(list, rows))


@given(st.integers(1, 10**6), st.floats(1e-9, 1), st.booleans(), st.sampled_from(["a.json", "a.yaml"]))
def test_settings_read_the_same_however_they_were_written(steps, rate, nested, name):
    values = {"steps": steps} | ({"agent": {"learning_rate": rate}} if nested else {"Agent.learning-rate": rate})
    config = read(name, json.dumps(values) if name == "a.json" else yaml.safe_dump(values))
    assert (config.steps, config.settings["agent"].learning_rate) == (steps, rate)


def test_yaml_keeps_leading_zeros_decimal_and_allows_an_empty_group():
    assert read("a.yaml", "steps: 0100\nloop:\n  # envs: 4\n").steps == 100


@pytest.mark.parametrize("name", TEXTS)
@given(data=st.data())
def test_damaged_text_is_read_or_refused(name, data):
    with contextlib.suppress(UsageError):
        read(name, data.draw(damaged(TEXTS[name], st.sampled_from(SLIPS))))


@given(damaged(mdp_file(compressed=True), st.binary(max_size=3)), damaged(data_set(), st.binary(max_size=3)))
def test_a_damaged_archive_is_whole_or_refused(mdp, steps):
    with contextlib.suppress(UsageError):
        assert read("mdp.npz", mdp).mdp.rewards.tolist() == [[2], [1]]
    with contextlib.suppress(UsageError):
        assert read("steps.npz", steps)[0]["observation"].ravel().tolist() == list(range(24))


@given(
    st.sampled_from(array_file.SPARSE + array_file.OPTIONAL),
    st.sampled_from([(), (0,), (1,), (2,), (2, 1), (2, 4), (2, 1, 1), (2, 0, 1), (0, 2, 1, 1), (2, 4, 3), (2, 0, 3)]),
    st.sampled_from([0, 1, 0.5, -1, 2**40, np.nan, -np.inf]),
    st.sampled_from([bool, "u1", ">i8", "u8", "f2", ">f4", "f8", np.longdouble, complex, "U3", "m8[s]", "V8"]),
)
@pytest.mark.filterwarnings("ignore:.*encountered in cast")
def test_any_array_is_read_or_refused(name, shape, value, dtype):
    array = np.full(shape, value).astype(dtype)
    for file, content in ("mdp.npz", mdp_file(**{name: array})), ("steps.npz", data_set(action=array)):
        with contextlib.suppress(UsageError):
            read(file, content)


@given(st.sampled_from(["format", "env", "specs", "streams", "ticks", "parts"]), JUNK)
def test_any_header_is_read_or_refused(key, value):
    with contextlib.suppress(UsageError):
        assert [part["action"].shape for part in read("steps.npz", data_set({key: value}))] == [(2, 4)]


@given(
    name=st.sampled_from(["config.json", "summary.json", "episodes.jsonl", "metrics.jsonl"]),
    key=st.integers(0, 8),
    value=JUNK,
)
@example(name="config.json", key=2, value=None)
def test_an_edited_run_folder_is_reported_or_refused(name, key, value):
    path = write_run("run", "catch", 1, steps=32_000, train=[(10, 1)]).path / name
    rows = list(map(json.loads, path.read_text().splitlines() if name.endswith("l") else [path.read_text()]))
    rows[0][list(rows[0])[key % len(rows[0])]] = value
    path.write_text("\n".join(map(json.dumps, rows)))
    with contextlib.suppress(UsageError):
        as_text(report("run"))


MISTAKES = [
    ("a.yaml", "agent:\n  width: 8\nagent:\n  blocks: 1", "has agent twice"),
    ("a.json", '{"steps": 1, "steps": 2}', "has steps twice"),
    ("a.yaml", "agent: muzero", "agent must be a group of settings"),
    ("a.toml", "[agnet]\nwidth = 8", "Did you mean 'agent.width'"),
    ("a.yaml", "steps: '100.000'", "steps must be a whole number"),
    ("a.json", f'{{"loop.warmup": {10**400}}}', "loop.warmup is too large"),
    ("a.toml", "loop.warmup = 1e18", "loop.warmup must be at most"),
    ("a.toml", "loop.eval_episodes = 1e12", "loop.eval_episodes must be at most"),
    ("a.toml", "steps = 1".encode("utf-16"), "not UTF-8"),
    ("a.toml", "#" * 2**20 + "\n", "larger than the limit of 1 MiB"),
    ("scores.csv", 'task,score,notes\npong,1,"fast\nqbert,2,', "line 2: a quote is never closed"),
    ("scores.csv", "task,score\npong,98%", "line 2: .* is a percentage"),
    ("scores.csv", "method,task,score\n" + "".join(f"{n},pong,1\n" for n in range(101)), "at most 100 methods"),
    ("scores.csv", "task,score\n" + "pong,1\n" * (score_files.MAX_ROWS + 1), "limit of 100,000 rows"),
    ("table.csv", HEADER + '"(0, 1)",go,"(0,1)",1,0', "differ only in case, spacing"),
    ("table.csv", HEADER + "0,go,00,1,0", "leading zeros"),
    ("table.txt", "s,a,s',p,r\n0,0,0,0.5,0", "sum to 0.5"),
    ("table.csv", HEADER + "".join(f"0,{n},{n},1,0\n" for n in range(4097)), "state 0 has 4,097 actions"),
    ("map.txt", "S  #\n    \n#  G", "line 2 of the map is blank"),
    ("map.txt", ".\n" * (2 * maze.MAX_CELLS + 1), "too long for the limit"),
    ("mdp.npz", mdp_file(rewards=np.zeros((0, 2, 1, 1))), "a batch"),
    ("mdp.npz", mdp_file(R=[0]), "has the array 'R'"),
    ("steps.npz", data_set()[:-9], "not a whole data set"),
    ("steps.npz", data_set({"format": 2}), "has format 2"),
    ("steps.npz", data_set({"streams": "2"}), "no valid 'streams'"),
    ("steps.npz", data_set({"ticks": 5}), "do not add up to the header's 5 ticks"),
    ("steps.npz", data_set(action=None), "0/action.npy"),
    ("steps.npz", data_set(action=np.ones((4, 2))), r"shape \[4, 2\], not \[2, ticks\]"),
    ("steps.npz", data_set(action=np.ones((2, 3))), "differ in their ticks"),
    ("steps.npz", data_set(action=np.eye(2, 4, 1) * 2), "0/action cannot be 2.0, as it is in stream 0 at tick 1"),
    ("steps.npz", data_set(action=np.full((2, 4), 0.5)), "cannot be 0.5"),
    ("steps.npz", data_set(observation=np.full((2, 4, 3), np.nan)), "cannot be nan"),
    ("steps.npz", data_set(observation=np.zeros((2, 10**4, 3))), "unpacks to more than"),
]


@pytest.mark.parametrize(("name", "content", "message"), MISTAKES, ids=[message for *_, message in MISTAKES])
def test_a_mistake_is_named(name, content, message):
    with pytest.raises(UsageError, match=message):
        read(name, content)


def test_an_npz_file_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(array_file, "MAX_UNPACKED_BYTES", 10**5)
    with pytest.raises(UsageError, match="unpacks to more than the limit"):
        read("mdp.npz", mdp_file(compressed=True, rewards=np.zeros(10**5)))


def test_the_size_of_a_states_number_costs_nothing():
    problem = read("table.csv", HEADER + f"{10**17},{10**17},5,1,1\n5,0,5,1,0")
    assert problem.state_names == [5, 10**17] and problem.mdp.probabilities.shape == (2, 1, 1)


class Tripwire:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mdp.npz", mdp_file(rewards=np.array([Tripwire()]))),
        ("steps.npz", data_set(action=np.array([Tripwire()]))),
        ("a.yaml", "steps: !!python/object/apply:builtins.open [unpickled, w]"),
    ],
    ids=["mdp", "data set", "settings"],
)
def test_a_python_object_in_a_file_is_refused_and_never_made(name, content):
    with pytest.raises(UsageError, match=r"Object arrays|python/object"):
        read(name, content)
    assert not Path("unpickled").exists()


def test_a_python_object_in_a_runs_replay_is_never_made():
    np.savez("steps.npz", masses=np.array([Tripwire()]))
    with pytest.raises(ValueError):
        replay_files.read_segment(Path(), replay_files.Segment("steps.npz", True, 0, 1), [])
    assert not Path("unpickled").exists()
