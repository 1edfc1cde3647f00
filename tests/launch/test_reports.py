import csv
import functools
import html.parser
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from helpers.fake_runs import write_run
from planax.envs import UsageError
from planax.launch.benchmarks import BENCHMARKS, protocol_of_preset, protocol_of_run
from planax.launch.cli import main
from planax.launch.presets import PRESETS
from planax.launch.reports import formats, report, statistics

LIFE_LOSS = {"env.life_loss": True, "loop.eval_episodes": 32}
WHOLE_GAMES = LIFE_LOSS | {"env.life_loss": False}


def scores_file(text, name="theirs.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def notes(made):
    return "\n".join(made.all_notes)


@pytest.mark.parametrize(
    ("benchmark", "baselines", "method", "mean", "median"),
    [
        ("atari57/noop_20b", None, "MuZero 20B", 4998.5, 2041.1),
        ("atari57", "muzero", "MuZero 20B", 4998.5, 2041.1),
        ("atari57", "dreamerv3", "MuZero 20B", 6101.5, 2041.1),
        ("atari57", None, "MuZero 200M", 3054.4, 693.1),
        ("atari57", None, "DreamerV3", 3381.5, 829.9),
        ("atari100k", None, "DreamerV3", 124.7, 49.4),
        ("atari100k", None, "EfficientZero", 194.3, 109.0),
        ("atari100k", None, "MuZero", 56.2, 22.7),
        ("dmc_proprio", None, "DreamerV3", 753.5, 870.6),
        ("dmc_vision", None, "DreamerV3", 785.6, 857.6),
        ("dmc_vision/5m", None, "Dreamer 5M", 823.39, None),
        ("dmc_vision/5m", None, "PlaNet 5M", 332.97, None),
    ],
)
def test_the_published_aggregates_are_recomputed_from_per_task_scores(benchmark, baselines, method, mean, median):
    found = report(benchmark=benchmark, baselines=baselines).aggregates[f"{method}†"]
    assert found["mean"].value == pytest.approx(mean, abs=0.05)
    assert median is None or found["median"].value == pytest.approx(median, abs=0.05)


def test_every_task_is_an_environment_and_presets_know_their_protocol():
    from planax.envs.adapters import atari, dmc

    assert [len(each.tasks) for each in BENCHMARKS.values()] == [2, 26, 57, 20, 20]
    assert set(BENCHMARKS["atari57"].tasks) <= set(atari.games())
    assert set(BENCHMARKS["dmc_vision"].tasks) <= set(dmc.tasks())
    followed = {preset.name: getattr(protocol_of_preset(preset), "name", None) for preset in PRESETS["dreamer_v3"]}
    assert (
        followed.items()
        >= {
            "atari100k": "atari100k/training",
            "atari200m": "atari57/sticky",
            "dmc_proprio": "dmc_proprio/1m",
            "dmc_vision": "dmc_vision/1m",
            "general": None,
        }.items()
    )


@pytest.mark.parametrize("protocol", [p for each in BENCHMARKS.values() for p in each.protocols], ids=lambda p: p.name)
def test_a_run_made_under_a_protocol_is_recognised(protocol):
    task, overrides = next(iter(protocol.budgets)), protocol.overrides() | {"loop.envs": 16}
    env, steps = BENCHMARKS[protocol.benchmark].prefix + task, protocol.agent_steps(task, overrides)
    config = write_run("run", env, 0, agent="dreamer_v3", steps=steps, overrides=overrides).read_config()
    assert protocol_of_run(config) is protocol and protocol_of_run(config | {"steps": steps - 1}) is None


@pytest.mark.parametrize(
    ("overrides", "departure"),
    [
        ({"loop.eval_episodes": 64, "loop.eval_limit": 500}, None),
        ({"loop.eval_episodes": 31}, None),
        ({"loop.eval_limit": 499}, "loop.eval_limit is 499, not at least 500"),
    ],
)
def test_shortened_evaluation_episodes_follow_no_protocol_and_fewer_are_noted(overrides, departure):
    write_run("run", "cartpole", 1, steps=150_000, overrides=overrides)
    made = report("run")
    assert made.own[0].protocol == ("no protocol" if departure else "classic/evaluation")
    assert departure is None or departure in notes(made)
    assert ("play 31 evaluation episodes" in notes(made)) == (overrides.get("loop.eval_episodes") == 31)


def test_every_format_names_the_rule_and_the_score_is_the_final_one():
    write_run("runs/a", "catch", 0.5, steps=32_000)  # its evaluation at half time is far better
    write_run("runs/b", "catch", 0.25, steps=32_000, seed=1, overrides={"loop.final_updates": 9})
    made = report("runs")
    assert {method.name: method.scores["catch"] for method in made.own} == {
        "muzero (loop.final_updates=0)": {"0": 0.5},
        "muzero (loop.final_updates=9)": {"1": 0.25},
    }
    texts = [write(made) for write in (formats.as_text, formats.as_markdown, formats.as_latex)]
    for text in *texts, formats.as_html(made, {}), json.dumps(made.to_json()):
        assert "classic/evaluation" in text and "scored as the mean of the final evaluation" in text


def value(statistic, scores, **options):
    return statistics.estimate(functools.partial(statistic, **options), scores, with_interval=False).value


def test_statistics_worked_by_hand():
    scores = [np.array([0.0, 0.5]), np.array([1.0, 3.0]), np.array([0.25, 0.75])]
    np.testing.assert_allclose(value(statistics.aggregates, scores), [2.75 / 3, 0.5, 2.5 / 4, 2.5 / 6])
    np.testing.assert_allclose(value(statistics.profile, scores, thresholds=np.array([0, 0.5, 3])), [5 / 6, 3 / 6, 0])
    rivals = [np.array([0.5]), np.array([0.0, 2.0]), np.array([1.0])]
    assert value(statistics.improvement, scores + rivals) == pytest.approx((0.25 + 0.75 + 0) / 3)
    # Many seeds of one task do not outweigh another.
    assert value(statistics.interquartile_mean, [np.zeros(14), np.ones(2)]) == pytest.approx(0.5)


@given(st.integers(1, 9), st.integers(1, 7), st.integers(0, 99))
def test_the_iqm_is_the_trimmed_mean_and_improvement_counts_pairs(tasks, seeds, seed):
    ours, theirs = np.random.default_rng(seed).integers(5, size=(2, tasks, seeds)).astype(float)
    assert value(statistics.interquartile_mean, list(ours)) == pytest.approx(
        scipy.stats.trim_mean(ours, 0.25, axis=None)
    )
    wins = (np.sign(ours[:, :, None] - theirs[:, None]) + 1) / 2
    assert value(statistics.improvement, [*ours, *theirs]) == pytest.approx(wins.mean())


def test_the_bootstrap_resamples_seeds_within_tasks():
    apart = statistics.estimate(statistics.aggregates, [np.zeros(3), np.full(2, 4.0)])
    assert apart.low[0] == apart.high[0] == 2
    scores = list(np.random.default_rng(0).normal(size=(20, 50)) + 10 * np.arange(20)[:, None])
    _, low, high = statistics.estimate(statistics.aggregates, scores)
    assert high[0] - low[0] == pytest.approx(2 * 1.96 / np.sqrt(1000), rel=0.1)


def test_intervals_are_those_of_resampling_the_scores_themselves():
    def plain(*tasks, axis):
        wins = (np.sign(tasks[0][..., None] - tasks[1][..., None, :]) + 1) / 2
        return np.stack([scipy.stats.trim_mean(np.concatenate(tasks, -1), 0.25, axis), wins.mean((-2, -1))])

    scores, random = list(np.random.default_rng(0).normal(size=(2, 9)).round(1)), np.random.default_rng(0)
    expected = scipy.stats.bootstrap(scores, plain, n_resamples=statistics.RESAMPLES, method="percentile", rng=random)
    found = [statistics.estimate(each, scores)[1:] for each in (statistics.interquartile_mean, statistics.improvement)]
    np.testing.assert_allclose(np.transpose(found), expected.confidence_interval)


def test_runs_are_scored_by_their_protocols_rule_and_never_mixed():
    train = [(100, 0), (390_000, 1), (395_000, 2), (400_000, 4), (420_000, 21)]
    for seed in range(2):
        write_run(f"runs/a{seed}", "atari/pong", 14.6 - seed * 35.3, seed=seed, overrides=WHOLE_GAMES)
    write_run("runs/b", "atari/Pong", 7, overrides=LIFE_LOSS)
    write_run("runs/c", "atari/pong", 9, steps=500)
    write_run("runs/d", "atari/pong", 9, agent="dreamer_v3", steps=110_000, train=train)
    write_run("runs/e", "atari/boxing", 9, agent="dreamer_v3", steps=110_000, train=train[:2])
    made = report("runs")
    assert {method.name: method.scores for method in made.own} == {
        "muzero (evaluation)": {"pong": {"0": pytest.approx(14.6), "1": pytest.approx(-20.7)}},
        "muzero (life_loss)": {"pong": {"0": 7}},
        "muzero (no protocol)": {"pong": {"0": 9}},
        "dreamer_v3": {"pong": {"0": 3}, "boxing": {"0": 1}},
    }
    assert made.aggregates["muzero (evaluation)"]["mean"] == pytest.approx((50, 0, 100))
    assert made.aggregates["EfficientZero†"]["mean"].value == pytest.approx(50 * (40.8 / 35.3 + 52.6 / 12))
    for said in "protocols are mixed", "steps is 500, not 100,000", "runs/e ends in the scoring", "24 of 26 tasks":
        assert said in notes(made)
    curve = made.own[-1].curves["pong"]
    assert (curve.steps[-1], curve.mean[-2], curve.mean[-1]) == (400_000, 0, pytest.approx(7 / 3))
    assert curve.hours[-1] == pytest.approx(2 * 400 / 440)

    only = report("runs", benchmark="atari100k/life_loss")
    assert [method.label for method in only.methods] == ["muzero", "MuZero†", "EfficientZero†"]
    assert "runs/a1 does not follow atari100k/life_loss: env.life_loss is False" in notes(only)


def test_settings_split_methods_and_what_is_missing_or_repeated_is_named():
    for name, env, seed, width in ("a", "pong", 0, 8), ("b", "pong", 1, 8), ("c", "pong", 0, 16), ("d", "hero", 0, 8):
        write_run(
            f"runs/{name}", f"atari/{env}", 1, seed=seed, overrides={"agent.width": width, "loop.devices": 1 + seed}
        )
    write_run("runs/e", "atari/pong", 1, seed=2).summary.unlink()
    write_run("runs/f", "cartpole", 1)
    made = report("runs", "runs/a", benchmark="atari100k")
    assert [method.name for method in made.own] == ["muzero (agent.width=8)", "muzero (agent.width=16)"]
    for said in "runs/e is unfinished", "runs/f is on cartpole", "(agent.width=8): hero seed 1", "No intervals":
        assert said in notes(made)
    assert report("runs").aggregates == {} and report("runs").tasks == ["atari/hero", "atari/pong", "cartpole"]
    with pytest.raises(UsageError, match=r"no score to report.\n.*unfinished"):
        report("runs/e")
    write_run("runs/g", "atari/hero", 2, overrides={"agent.width": 8})
    with pytest.raises(UsageError, match="runs/d and runs/g are both seed 0"):
        report("runs")


def test_a_cut_last_line_reads_and_a_damaged_earlier_one_is_named():
    folder = write_run("run", "catch", 0.5, steps=32_000)
    whole = folder.episodes.read_text()
    folder.episodes.write_text(whole + '{"kind": "train", "env_st')
    made = report("run")
    assert made.own[0].scores == {"catch": {"0": 0.5}} and "is cut off" in notes(made)
    folder.episodes.write_text('{"kind\n' + whole)
    with pytest.raises(UsageError, match="line 1 is damaged"):
        report("run")


@pytest.mark.parametrize(
    "text",
    [
        "task,seed,score\nms_pacman,1,1200.5\nms_pacman,2,900\nup_n_down,1,-3\n",
        "\ufeffMine\r\n\r\nScore;Game;Seed\r\n1.200,5;Ms. Pac-Man;1\r\n;;\r\n900;MS PACMAN;2\r\n-3;Up and Down;1\r\n",
        "env\trun\treturn\nALE/MsPacman-v5\t1.0\t1,200.5\nMsPacmanNoFrameskip-v4\t02\t900\natari_up_n_down\t1\t−3\n",
    ],
)
def test_a_score_file_reads_the_same_however_it_was_saved(text):
    made = report(scores_file(text))
    assert made.benchmark.name == "atari100k"
    assert made.own[0].scores == {"ms_pacman": {"1": 1200.5, "2": 900}, "up_n_down": {"1": -3}}


@given(
    st.sampled_from(BENCHMARKS["atari57"].tasks), st.sampled_from([" ", "", "-"]), st.sampled_from(["{}", "ALE/{}-v5"])
)
def test_every_game_is_found_in_any_usual_spelling(game, separator, form):
    assert BENCHMARKS["atari57"].task_called(form.format(game.title().replace("_", separator))) == game


def test_methods_that_are_spelled_nearly_alike_are_pointed_out():
    made = report(scores_file("method,task,score\nMy DQN,pong,1\nmy_dqn,qbert,2\nmy dqn+,pong,3"))
    assert len(made.own) == 3 and "nearly the same: My DQN, my_dqn." in notes(made)


def test_the_papers_own_spellings_are_found():
    games = ["Q*bert", "H.E.R.O.", "Montezuma's Revenge", "James Bond 007", "Pitfall!", "Yars’ Revenge", "Up'n Down"]
    assert all(map(BENCHMARKS["atari57"].task_called, games))
    assert all(map(BENCHMARKS["dmc_vision"].task_called, ["Cup Catch", "dmc_walker_walk", "dm_control/cheetah-run-v0"]))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("task,score\npong,1\nbrakeout,2", "", "line 3: unknown task 'brakeout'. Did you mean 'breakout'"),
        ("task,score\nbrakeout,2", "", "line 2: unknown task 'brakeout'. Did you mean 'breakout'"),
        ("task,seed,score\npong,1,1\nPong,1,2", "", "line 3: a duplicate of line 2"),
        ("task,score\npong,1\npong,2", "", "no seed to tell them apart"),
        ("task,seed,score\npong,1,1\npong,,2", "", "a row without"),
        ("task,score\npong,n/a", "", "not a finite number"),
        ("task,score\npong,1e308", "", "beyond the limit"),
        ("task,points\npong,1", "", "no column 'score'"),
        ("task,score\nwalker walk,1", "", "dmc_proprio or dmc_vision"),
        ("task,score\npong,1", "--benchmark atari", "Did you mean 'atari57'"),
        ("task,score\nventure,1", "--benchmark atari100k", "Left out of theirs.csv"),
        ("task,score\nventure,1", "--baselines mu", "Did you mean 'muzero'"),
        ("task,score\npong,1", "nowhere", "nowhere does not exist"),
        ("task,score\npong,1", ".", "holds no run"),
        ("task,score\npong,1", "--out a.htm", "Did you mean '.html'"),
        ("task,score\npong,1", "--out a.md --out theirs.csv", "one of the inputs"),
        ("task,score\npong,1", "--out a.md notes.md", "not an earlier report"),
        ("task,score\npong,1", "--out notes.md/a.md", "is a file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(text, options, expected, capsys):
    Path("notes.md").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        main(["report", scores_file(text), *options.split()])
    message = capsys.readouterr().err
    assert expected in message and len(message.splitlines()) <= 2
    assert sorted(os.listdir()) == ["notes.md", "theirs.csv"] and Path("theirs.csv").read_text() == text


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)


def test_every_format_is_written_and_a_users_name_stays_text(capsys):
    name = r"=<script>$\x{|_&%"
    for seed in range(2):
        write_run(f"runs/{seed}", "atari/pong", 3.0 + seed, seed=seed, train=[(9000, -20), (300_000, seed)])
    main(["report", "runs", scores_file(f"method,task,score\n{name},pong,14.6\n"), "--out", "out", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["methods"][1]["name"] == name and printed["methods"][1]["iqm"]["value"] == pytest.approx(100)
    assert printed["improvement"][0] == {"of": name, "over": "muzero", "value": 1, "low": None, "high": None}

    assert len(printed["improvement"]) == 1 + 2 * 3  # published columns are not compared with each other

    page = Page(Path("out/report.html").read_text())
    sources = [attributes["src"] for _, attributes in page.tags if {"src", "href"} & set(attributes)]
    assert len(sources) == 5 == len(list(Path("out").glob("*.png"))) and all(s.startswith("data:") for s in sources)
    assert name in page.text and "3.5 ± 0.7 (2)" in page.text and "script" not in dict(page.tags)
    assert r"| =\<script\>\$\\x{\|\_\&% | 1 | 100.0 |" in Path("out/report.md").read_text()
    assert (
        r"=\textless{}script\textgreater{}\$\textbackslash{}x\{\textbar{}\_\&\% & 1 &"
        in Path("out/report.tex").read_text()
    )
    rows = list(csv.DictReader(Path("out/aggregates.csv").read_text().splitlines()))
    assert (rows[4]["method"], rows[4]["aggregate"], float(rows[4]["value"])) == (
        f"'{name}",
        "mean",
        pytest.approx(100),
    )
    assert report("out/scores.csv").aggregates["muzero"] == report("runs", out="out/report.md").aggregates["muzero"]


def test_the_command_prints_the_tables_without_jax():
    code = "import sys; from planax.launch.cli import main; main(); assert 'jax' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", code, "report", "--benchmark", "atari57"], text=True)
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert "MuZero 2041.1 4999.2 20B frames 12 hours 1M Schrittwieser et al., Nature 2020, Table 1" in lines
    assert any(line.startswith("DreamerV3† 57 3381.5 829.9") for line in lines)
