from pathlib import Path

import pytest

from planax.agents.catalog import AGENTS
from planax.envs import UsageError
from planax.launch import read_settings
from planax.launch.config.overrides import flatten, override
from planax.launch.config.run_config import new_config, resumed_config, stored_config


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_resumes_with_a_larger_budget_and_no_change_to_its_settings(agent):
    config = stored_config(new_config(agent, "maze", None, 100, 0, {}).to_json())
    resumed = resumed_config(config, "2e2", {"replay.capacity": 999})
    assert (resumed.steps, resumed.replay.capacity, resumed.settings["agent"]) == (200, 999, config.settings["agent"])
    refused = 0
    for name, value in flatten(config.settings).items():
        if name.startswith(("agent.", "env.")) and type(value) in (int, float):
            change = {name: value + 1 if isinstance(value, int) else value / 2 or 0.001}
            try:
                override(config.settings, change)
            except UsageError:  # not a valid setting at all
                continue
            with pytest.raises(UsageError, match=f"{name} is {value} in this run"):
                resumed_config(config, None, change)
            refused += 1
    assert refused > 4


def test_yaml_may_merge_a_mapping_and_override_it():
    Path("settings.yaml").write_text("agent: {<<: {width: 32, blocks: 2}, blocks: 3}")
    assert read_settings("settings.yaml") == {"overrides": {"agent.width": 32, "agent.blocks": 3}}


@pytest.mark.parametrize(("model", "outcomes"), [("sample", 1), ("counts", 16)])
def test_a_default_that_follows_another_setting_is_stored_as_its_number(model, outcomes):
    config = new_config("dyna_q", "maze", None, None, 0, {"agent.model": model})
    assert config.to_json()["settings"]["agent.outcomes"] == outcomes
