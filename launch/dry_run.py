"""What `--dry-run` prints."""

import dataclasses

from .config.run_config import RunConfig
from .launcher import overview
from .loop.clock import Clock
from .loop.machine import Machine
from .loop.plan import make_plan
from .runtime import enable_compilation_cache


def print_plan(config: RunConfig, seeds: int) -> None:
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
