"""A preset claims no more than has been shown, and one that follows a paper says which version."""

import re
from pathlib import Path

import pytest

from planax.agents.catalog import AGENTS
from planax.launch.presets import PRESETS

DOCS = Path(__file__).parents[2] / "docs"
RUN = {
    "muzero": "cartpole catch gamble 2048 board",
    "muzero_reanalyze": "cartpole catch",
    "gumbel_muzero": "cartpole catch tic_tac_toe",
    "sampled_muzero": "pendulum",
    "stochastic_muzero": "gamble 2048",
    "efficientzero": "cartpole",
    "efficientzero_v2": "pendulum",
    **dict.fromkeys(("alphazero", "alphago_zero", "alphago"), "tic_tac_toe"),
    "dreamer_v3": "cartpole catch pendulum",
    "dreamer_v2": "catch",
    **dict.fromkeys(("dreamer_v1", "planet"), "pendulum"),
    **dict.fromkeys(("r2d2", "dqn"), "cartpole"),
    "q_learning": "maze general",
    "dyna_q": "maze changing_maze prioritized general",
    "linear_dyna": "cartpole mountain_car general",
}
VERSION = r"arXiv \S+v\d|code at [0-9a-f]{7}|\((Nature|Science|ICLR)\)"


@pytest.mark.parametrize("agent", AGENTS)
def test_a_preset_that_nobody_has_run_says_so(agent):
    assert {preset.name for preset in PRESETS[agent] if "Nobody has run" not in preset.summary} == set(
        RUN[agent].split()
    )


def test_a_papers_preset_names_its_version_and_is_in_the_manual():
    manual = "".join((DOCS / f"{page}.md").read_text(encoding="utf-8") for page in ("muzero", "games", "dreamer"))
    unrun = [preset for group in PRESETS.values() for preset in group if "Nobody has run" in preset.summary]
    papers = [preset for preset in unrun if re.search("et al|authors", preset.summary) or "paper" in preset.name]
    assert len(papers) > 20
    for preset in papers:
        assert re.search(VERSION, preset.summary) and f"`{preset.name}`" in manual, preset.summary
