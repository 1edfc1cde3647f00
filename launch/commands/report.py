"""The command that turns runs into tables."""

import json as json_module
import sys


def report(
    paths: tuple[str, ...] = (),
    /,
    benchmark: str | None = None,
    baselines: str | None = None,
    out: tuple[str, ...] = (),
    json: bool = False,
) -> None:
    """Turn runs into tables and plots, beside the published figures.

    Args:
        paths: run folders, folders that hold them, and CSV files with the columns task, score and perhaps seed.
        benchmark: classic, atari100k, atari57, dmc_proprio or dmc_vision; add /VARIANT to take one protocol only.
            Default: inferred. With no paths, shows its published figures.
        baselines: the scores that normalise atari57: dreamerv3 or muzero. Default: the protocol's.
        out: files to write (.html, .md, .tex, .csv), or a folder for all of them and the plots.
        json: print one JSON object.
    """
    from ..reports import api

    made = api.report(*paths, benchmark=benchmark, baselines=baselines, out=out)

    from ..reports.formats import as_text

    print(json_module.dumps(made.to_json()) if json else as_text(made).rstrip())
    if out:
        print(f"Wrote {', '.join(out)}", file=sys.stderr)
