"""What `planax list` prints."""

from ..agents.catalog import AGENTS
from ..envs.catalog import FAMILIES
from .benchmarks import protocol_of_preset
from .presets import PRESETS


def print_catalog() -> None:
    print("Agents, and their presets")
    for name, agent in AGENTS.items():
        print(f"  {name:24}{agent.summary}")
        for preset in PRESETS[name]:
            protocol = protocol_of_preset(preset)
            print(f"    {preset.name:22}{preset.summary}" + ("" if protocol is None else f" Follows {protocol.name}."))
    print(f"  {'module:function':24}Your own recipe\n\nEnvironments")
    for family in FAMILIES.values():
        print(f"  {family.example:24}{family.summary}")
    print(f"  {'module:function':24}Your own Env or Pool")
    print("\n`planax train AGENT ENV --dry-run` shows every setting.")
