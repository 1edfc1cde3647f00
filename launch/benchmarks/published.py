"""The published figures in `data/`, whose README says how each was obtained."""

import csv
import dataclasses
from pathlib import Path


def read_rows(name: str) -> list[dict[str, str]]:
    text = (Path(__file__).parent / "data" / f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@dataclasses.dataclass(frozen=True)
class Published:
    """One column of a paper's table: a mean over seeds for each task."""

    name: str
    protocol: str  # the one that it followed, or whose table it stands in
    file: str
    column: str
    source: str
    curves: str | None = None

    def scores(self) -> dict[str, float]:
        return {row["task"]: float(row[self.column]) for row in read_rows(self.file) if row[self.column]}


_V3 = "Hafner et al., arXiv 2301.04104v2; from the score files of github.com/danijar/dreamerv3"
_EFFICIENTZERO = "Ye et al., arXiv 2111.00210, Table 1; second-hand"
_DREAMER = "Hafner et al., Dream to Control, 2020, appendix; second-hand"
_DREAMER_CODE = "github.com/danijar/dreamer, scores/baselines.json"


def _dreamer_v3(protocol: str, has_curves: bool = True) -> Published:
    benchmark = protocol.partition("/")[0]
    curves = f"dreamerv3_curves_{benchmark}" if has_curves else None
    return Published("DreamerV3", protocol, f"dreamerv3_{benchmark}", "mean", _V3, curves)


PUBLISHED = (
    Published(
        "MuZero", "atari100k/life_loss", "efficientzero_atari100k", "muzero", f"Reimplemented by {_EFFICIENTZERO}"
    ),
    Published("EfficientZero", "atari100k/life_loss", "efficientzero_atari100k", "efficientzero", _EFFICIENTZERO),
    _dreamer_v3("atari100k/training"),
    Published(
        "MuZero 20B",
        "atari57/noop_20b",
        "muzero_atari57_20b",
        "score",
        "Schrittwieser et al., arXiv 1911.08265, Table S1; second-hand",
    ),
    Published(
        "MuZero 200M",
        "atari57/sticky",
        "muzero_atari57_200m",
        "score",
        f"The comparison in {_V3}. It is not Nature's MuZero Reanalyze",
    ),
    _dreamer_v3("atari57/sticky", has_curves=False),
    _dreamer_v3("dmc_proprio/500k"),
    _dreamer_v3("dmc_vision/1m"),
    Published("Dreamer 5M", "dmc_vision/5m", "planet_dreamerv1_dmc", "dreamerv1_5m", _DREAMER),
    Published("PlaNet 5M", "dmc_vision/5m", "planet_dreamerv1_dmc", "planet_5m", _DREAMER),
    Published(
        "D4PG 100M", "dmc_vision/5m", "planet_dreamerv1_dmc", "d4pg_pixels_100m", f"At 100M steps. {_DREAMER_CODE}"
    ),
    Published(
        "A3C 100M",
        "dmc_vision/5m",
        "planet_dreamerv1_dmc",
        "a3c_proprio_100m",
        f"From state, at 100M steps. {_DREAMER_CODE}",
    ),
)


def published_aggregates(benchmark: str) -> list[dict[str, str]]:
    """Means and medians exactly as papers print them, with budgets and sources."""
    return [row for row in read_rows("aggregates") if row.pop("benchmark") == benchmark]
