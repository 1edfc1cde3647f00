"""What `planax list` and `--dry-run` print."""

import dataclasses

from ..agents.catalog import AGENTS
from ..envs.catalog import FAMILIES
from .benchmarks import protocol_of_preset
from .config.run_config import RunConfig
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


def print_plan(config: RunConfig, seeds: int = 1) -> None:
    from .launcher import overview
    from .loop.clock import Clock
    from .loop.machine import Machine
    from .loop.plan import make_plan
    from .runtime import enable_compilation_cache

    plan = make_plan(config, seeds)
    print(*overview(plan), "", sep="\n")
    for prefix, settings in config.settings.items():
        for field in dataclasses.fields(settings):
            value = getattr(settings, field.name)
            text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
            print(f"{f'--{prefix}.{field.name} {text}':46} {field.metadata.get('meaning', '')}")
    print("\nCompiling, to predict the peak memory.", flush=True)
    enable_compilation_cache()
    machine = Machine(plan, Clock())
    memory = machine.memory()
    print(
        f"memory: {memory.host / 1e9:,.2f} GB on the host"
        + f", {memory.device / 1e9:,.2f} GB on a device" * bool(memory.device)
    )
    machine.require_room()
