from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planax.envs import UsageError
from planax.launch.tables import read_table


def read(text):
    Path("table.csv").write_bytes(text.encode())
    return read_table(Path("table.csv"), {"task": ("game",), "final score": ()}, {"seed": ()})


@pytest.mark.parametrize(
    "text",
    [
        "task,final score\npong,-1.5\nqbert,1234\n",
        "\ufeffResults; May\r\n\r\nGame;Notes;FINAL_SCORE\r\npong;a,b;−1,5\r\n;;\r\nqbert;;1.234,0\r\n",
        'FinalScore\ttask\t\n(1.5)\t pong \n"1,234"\tqbert',
        'sep=,\ntask, final-score\npong, -150%\ntask, final-score\nqbert, "2468/2"\n',
    ],
)
def test_saved_forms_read_alike(text):
    table = read(text)
    assert (table.text("task"), table.numbers("final score")) == (["pong", "qbert"], [-1.5, 1234])
    assert "seed" not in table


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from([",.", ";,", "\t."]))
def test_numbers_survive(values, marks):
    separator, decimal = marks
    rows = [f"a{separator}{repr(value).replace('.', decimal)}" for value in values]
    assert read("\n".join([f"task{separator}final score", *rows])).numbers("final score") == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,points\na,1", "no column 'final score'"),
        ("task,final score\n\n", "no rows"),
        ("task,game,final score\na,a,1", "line 1: two columns hold the task"),
        ("task,final score\n\na,1,5", "line 3: more cells"),
        ("task,final score\na,1\nb", "line 3: final score is empty"),
        ("task,final score\na,nan", "line 2: final score 'nan' is not a finite number"),
        ('task,final score\na,"1,234"', "line 2: .* decimal or thousands"),
        ("task;final score\na;1.234", "line 2: .* decimal or thousands"),
        ("task;final score\na;0,5\na;1,5\nb;0.5", "line 4: .* another decimal mark"),
    ],
)
def test_mistakes_name_their_cause(text, message):
    with pytest.raises(UsageError, match=message):
        read(text).numbers("final score")
