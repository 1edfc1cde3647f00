"""Compiles for an H100 on a machine that has none, and counts the kernels that each program launches.

python benchmarks/kernels.py                    # searches, then agents
python benchmarks/kernels.py dreamer_v3 search  # some agents, or the searches

It needs JAX's CUDA plugin and NVIDIA's assembler, but no driver. For JAX 0.10.2:
pip install --no-deps jax-cuda12-plugin==0.10.2 jax-cuda12-pjrt==0.10.2 nvidia-cuda-nvcc-cu12

Small models are bound by launches, so fewer is faster. A count is not a time, and on a card tuning may change it.
"""

import argparse
import re
from collections import Counter
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies

from planax.launch.config.run_config import new_config
from planax.launch.loop import plan
from planax.launch.loop.clock import Clock
from planax.launch.loop.machine import Machine

# The H100 SXM 80GB's figures, in the form of XLA's GpuTargetConfigProto.
H100 = """
gpu_device_info {
  threads_per_block_limit: 1024 threads_per_warp: 32 threads_per_core_limit: 2048 core_count: 132 fpus_per_core: 128
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  registers_per_core_limit: 65536 registers_per_block_limit: 65536 cuda_compute_capability { major: 9 }
  memory_bandwidth: 3352320000000 l2_cache_size: 52428800 clock_rate_ghz: 1.98 device_memory_size: 84978434048
}
platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 } runtime_version { major: 12 minor: 9 }
"""
PONG, WALKER, FOUR = "atari/pong", "dmc/walker_walk", "pgx/connect_four"
RUNS = [
    ("muzero", PONG, {}),
    ("muzero_reanalyze", PONG, {}),
    ("gumbel_muzero", PONG, {}),
    ("sampled_muzero", WALKER, {}),
    ("stochastic_muzero", "pgx/2048", {}),
    ("efficientzero", PONG, {}),
    ("efficientzero_v2", PONG, {}),
    ("alphazero", FOUR, {}),
    ("alphago_zero", FOUR, {}),
    ("alphago", FOUR, {}),
    ("dreamer_v3", WALKER, {}),
    ("dreamer_v3", WALKER, {"agent.size": "12m"}),
    ("dreamer_v3", PONG, {"agent.size": "12m"}),
    ("dreamer_v3", PONG, {}),
    ("dreamer_v2", PONG, {}),
    ("dreamer_v1", "dmc_pixels/walker_walk", {}),
    ("planet", "dmc_pixels/walker_walk", {}),
    ("r2d2", PONG, {}),
    ("dqn", PONG, {}),
    ("q_learning", "maze", {}),
    ("dyna_q", "maze", {}),
    ("linear_dyna", "mountain_car", {}),
]
NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier", "partition-id"}


def count(compiled):
    """Kernels, and waits for the host. A loop of unknown length counts once, and a conditional its longer branch."""
    text = compiled.as_text()
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))

    def within(name):
        total = Counter()
        for operation, rest in re.findall(r"^ .*? = (?:\(.*?\)|\S+) ([\w-]+)\((.*)", bodies[name], re.MULTILINE):
            if operation == "while":
                trips = re.search(r'known_trip_count":\{"n":"(\d+)', rest)
                body = within(re.search(r"body=%([\w.-]+)", rest)[1])
                total += Counter({kind: n * int(trips[1]) for kind, n in body.items()}) if trips else body
                total["waits"] += not trips
            elif operation in ("conditional", "call"):
                called = [within(name) for name in re.findall(r"%([\w.-]+)", rest.partition(")")[2]) if name in bodies]
                total += max(called, key=Counter.total) + Counter(waits=operation == "conditional")
            elif operation not in NO_KERNEL:
                total["kernels"] += 1
        return total

    return within(re.search(r"^ENTRY %(\S+)", text, re.MULTILINE)[1])


def cell(compiled):
    return "{kernels:,} ({waits})".format_map(count(compiled))


def searches(mesh):
    import search  # it reads the backend

    print("| rule, model | batch | actions | simulations | model only | search |\n" + "|---" * 6 + "|")
    on_card = jax.NamedSharding(mesh, jax.P())
    for row in search.ACCELERATOR_ROWS.split():
        rule, kind, *sizes = row.split(",")
        ways, arguments = search.ways_to_search(rule, kind, *map(int, sizes))
        chosen = ways["model only"], ways.get("rounds", ways["auto"])
        shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=on_card), arguments)
        cells = [cell(jax.jit(way).lower(*shapes).compile()) for way in chosen]
        print(f"| {rule}, {kind} |", " | ".join([*sizes, *cells]), "|", flush=True)


def agents(mesh, names):
    print("\n| agent | task | acting | an update | both | GB on the card |\n" + "|---" * 6 + "|")
    for agent, env, overrides in (run for run in RUNS if run[0] in names):
        config = new_config(agent, env, None, None, 0, overrides | {"replay.location": "device"})
        with mock.patch.multiple(plan, device_mesh=lambda *_, **__: mesh, device_memory=lambda _: 10**12):
            machine = Machine(plan.make_plan(config), Clock())
        compiled = {program.jitted.__name__: program.compiled for program in machine.seeds.programs}
        cells = [cell(compiled[name]) if name in compiled else "" for name in ("act", "learn", "_iterate")]
        size = "".join(f" {value}" for value in overrides.values())
        print(
            f"| `{agent}`{size} | `{env}` |", " | ".join(cells), f"| {machine.memory().device / 1e9:.1f} |", flush=True
        )


def main():
    everything = ["search", *dict.fromkeys(run[0] for run in RUNS)]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=everything, help=", ".join(everything))
    rows = parser.parse_args().rows
    jax.config.update("jax_platforms", "cpu")
    mesh = jax.sharding.Mesh(
        np.array(topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1").devices), ["data"]
    )
    with mock.patch.object(jax, "default_backend", lambda: "gpu"):  # planax then takes its routes for accelerators
        if "search" in rows:
            searches(mesh)
        if set(rows) - {"search"}:
            agents(mesh, rows)


if __name__ == "__main__":
    main()
