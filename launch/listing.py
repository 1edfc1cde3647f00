"""What `planax list` and `--dry-run` print."""

import dataclasses

from ..agents.catalog import AGENTS
from ..envs.catalog import FAMILIES
from .config.run_config import RunConfig
from .presets import PRESETS


def print_catalog() -> None:
    print("Agents, and their presets")
    for name, agent in AGENTS.items():
        print(f"  {name:24}{agent.summary}")
        for preset in PRESETS[name]:
            print(f"    {preset.name:22}{preset.summary}")
    print(f"  {'module:function':24}Your own recipe\n\nEnvironments")
    for family in FAMILIES.values():
        print(f"  {family.example:24}{family.summary}")
    print(f"  {'module:function':24}Your own Env or Pool")
    print("\n`planax train AGENT ENV --dry-run` shows every setting.")


def print_plan(config: RunConfig) -> None:
    from .launcher import overview
    from .loop.plan import make_plan

    print(*overview(make_plan(config)), "", sep="\n")
    for prefix, settings in config.settings.items():
        for field in dataclasses.fields(settings):
            value = getattr(settings, field.name)
            text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
            print(f"{f'--{prefix}.{field.name} {text}':46} {field.metadata.get('meaning', '')}")
