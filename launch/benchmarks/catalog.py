"""The benchmarks by name, and which of their protocols a run or a preset follows."""

from collections.abc import Mapping
from typing import Any

from ...envs.catalog import FAMILIES, split_name
from ...envs.errors import unknown
from ..config.overrides import flatten
from ..presets.preset import Preset
from .protocol import ATARI_FRAMES, Benchmark, Protocol, Scale
from .published import read_rows

_GAMES = read_rows("atari_baselines")
_HUMAN = {row["task"]: (float(row["random"]), float(row["human"])) for row in _GAMES}
_DREAMER_SCALE = Scale("dreamerv3", "% of human; Video Pinball's random score is 16256.9, as for DreamerV3", _HUMAN)
_MUZERO_SCALE = Scale(
    "muzero",
    "% of human; Video Pinball's random score is 0, as for MuZero",
    _HUMAN | {"video_pinball": (0.0, _HUMAN["video_pinball"][1])},
)
_HUMAN_SCALE = Scale("human", "% of human, where random play is 0", _HUMAN)
_ATARI = {
    "env.action_repeat": 4,
    "env.noop_max": 30,
    "env.max_frames": ATARI_FRAMES,
    "env.sticky": 0.0,
    "env.full_actions": False,
    "env.fire_on_reset": False,
    "env.life_loss": False,
}
_LIFE_LOSS, _ALL_ACTIONS = _ATARI | {"env.life_loss": True}, _ATARI | {"env.full_actions": True}
_100K = {row["task"]: 400_000 for row in _GAMES if row["atari100k"] == "1"}
_200M, _20B = dict.fromkeys(_HUMAN, 200_000_000), dict.fromkeys(_HUMAN, 20_000_000_000)

ATARI_100K = Benchmark(
    "atari100k",
    "26 Atari games for 100,000 agent steps",
    "atari/",
    (
        Protocol("atari100k/evaluation", "Whole games; evaluation episodes", _100K, _ATARI, _HUMAN_SCALE, 32),
        Protocol(
            "atari100k/life_loss",
            "EfficientZero's: a lost life ends a training episode; evaluation episodes",
            _100K,
            _LIFE_LOSS,
            _HUMAN_SCALE,
            eval_episodes=32,
        ),
        Protocol(
            "atari100k/training",
            "DreamerV3's: whole games; training episodes",
            _100K,
            _ATARI,
            _HUMAN_SCALE,
            window=10_000,
        ),
    ),
    (_HUMAN_SCALE,),
)
ATARI_57 = Benchmark(
    "atari57",
    "57 Atari games for 200 million frames, or 20 billion",
    "atari/",
    (
        Protocol(
            "atari57/sticky",
            "DreamerV3's: sticky actions, all 18; training episodes",
            _200M,
            _ALL_ACTIONS | {"env.sticky": 0.25},
            _DREAMER_SCALE,
            window=2_000_000,
        ),
        Protocol(
            "atari57/noop",
            "MuZero Reanalyze's: no sticky actions, all 18; evaluation episodes",
            _200M,
            _ALL_ACTIONS,
            _MUZERO_SCALE,
            eval_episodes=1000,
        ),
        Protocol("atari57/noop_20b", "MuZero's: as noop, for 20B frames", _20B, _ALL_ACTIONS, _MUZERO_SCALE, 1000),
        Protocol(
            "atari57/life_loss",
            "No sticky actions, the minimal set; a lost life ends a training episode; evaluation episodes",
            _200M,
            _LIFE_LOSS,
            _MUZERO_SCALE,
            eval_episodes=100,
        ),
    ),
    (_DREAMER_SCALE, _MUZERO_SCALE),
)

_DMC_18, _DMC_20 = ([row["task"] for row in read_rows(f"dreamerv3_dmc_{kind}")] for kind in ("proprio", "vision"))
_RETURN = Scale("return", "raw return, of at most 1000", dict.fromkeys(_DMC_20, (0.0, 1000.0)), shown_as=1000)


def _dmc(name: str, summary: str, tasks: list[str], budget: int, settings: dict[str, Any], **rule: int) -> Protocol:
    return Protocol(name, summary, dict.fromkeys(tasks, budget), settings, _RETURN, longest_episode=1000, **rule)


DMC_PROPRIO = Benchmark(
    "dmc_proprio",
    "DeepMind Control from state",
    "dmc/",
    (
        _dmc("dmc_proprio/500k", "DreamerV3's 18 tasks; training episodes", _DMC_18, 500_000, {}, window=30_000),
        _dmc("dmc_proprio/1m", "DreamerV3's in Nature, 20 tasks; training episodes", _DMC_20, 10**6, {}, window=50_000),
        _dmc("dmc_proprio/100k", "20 tasks; evaluation episodes", _DMC_20, 100_000, {}, eval_episodes=10),
        _dmc("dmc_proprio/200k", "20 tasks; evaluation episodes", _DMC_20, 200_000, {}, eval_episodes=10),
    ),
    (_RETURN,),
)
DMC_VISION = Benchmark(
    "dmc_vision",
    "20 DeepMind Control tasks from pixels",
    "dmc_pixels/",
    (
        _dmc("dmc_vision/1m", "DreamerV3's: 64×64; training episodes", _DMC_20, 10**6, {"env.size": 64}, window=50_000),
        _dmc(
            "dmc_vision/5m",
            "The first Dreamer's and PlaNet's table: 64×64, action repeat 2; evaluation episodes",
            _DMC_20,
            5_000_000,
            {"env.size": 64, "env.action_repeat": 2},
            eval_episodes=10,
        ),
        _dmc("dmc_vision/200k", "Frames of any size; evaluation episodes", _DMC_20, 200_000, {}, eval_episodes=10),
        _dmc("dmc_vision/400k", "Frames of any size; evaluation episodes", _DMC_20, 400_000, {}, eval_episodes=10),
    ),
    (_RETURN,),
)

# Random play catches one ball in five, and balances the pole for about 22 steps.
_BEST = Scale("best", "% of the best score, where random play is 0", {"cartpole": (22.0, 500.0), "catch": (-0.6, 1.0)})
_CLASSIC_STEPS = {"cartpole": 150_000, "catch": 32_000}
CLASSIC = Benchmark(
    "classic",
    "CartPole and Catch, in minutes on a CPU",
    "",
    (Protocol("classic/evaluation", "Evaluation episodes", _CLASSIC_STEPS, {}, _BEST, 32, longest_episode=500),),
    (_BEST,),
)

BENCHMARKS = {each.name: each for each in (CLASSIC, ATARI_100K, ATARI_57, DMC_PROPRIO, DMC_VISION)}


def find_benchmark(name: str) -> tuple[Benchmark, Protocol | None]:
    """The benchmark called `atari57` or `atari57/sticky`, and the variant if one is named."""
    known: dict[str, tuple[Benchmark, Protocol | None]] = {}
    for benchmark in BENCHMARKS.values():
        known |= {benchmark.name: (benchmark, None)} | {each.name: (benchmark, each) for each in benchmark.protocols}
    if name.lower() not in known:
        raise unknown("benchmark", name, known)
    return known[name.lower()]


def protocol_of_run(config: Mapping[str, Any]) -> Protocol | None:
    """The protocol that a run follows, from the contents of its `config.json`."""
    for benchmark in BENCHMARKS.values():
        task = benchmark.task_of(config["env"])
        if task and (protocol := benchmark.followed(task, config["steps"], config["settings"])):
            return protocol
    return None


def protocol_of_preset(preset: Preset, benchmark: Benchmark | None = None) -> Protocol | None:
    """The protocol that a preset follows as it stands, of `benchmark` or of any that the preset is made for."""
    made_for = tuple(filter(None, (*preset.default_for, preset.only_for)))
    benchmark = benchmark or BENCHMARKS.get(preset.name)
    for candidate in [benchmark] if benchmark else BENCHMARKS.values():
        for task in candidate.tasks:
            if (env := candidate.prefix + task).startswith(made_for) or preset.name == candidate.name:
                defaults = flatten({"env": FAMILIES[split_name(env)[0]].settings})
                if protocol := candidate.followed(task, preset.steps, defaults | dict(preset.values)):
                    return protocol
    return None
