"""The device mesh, and how data is laid out on it."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...envs.errors import UsageError

AXIS = "data"
SPLIT = PartitionSpec(AXIS)  # the leading axis, of environments or of a batch, is divided among devices
SHARED = PartitionSpec()


def device_mesh(count: int | None) -> Mesh:
    devices = jax.local_devices()
    if count is not None and count > len(devices):
        raise UsageError(f"loop.devices is {count}, but JAX sees {len(devices)}.")
    return Mesh(np.array(devices[:count]), (AXIS,))  # `jax.make_mesh` gives explicit axes, which mctx fails under


def host_mesh() -> Mesh:
    """The host's memory, as a mesh of one CPU device."""
    try:
        return Mesh(np.array(jax.local_devices(backend="cpu")[:1]), (AXIS,))
    except RuntimeError:
        raise UsageError("replay in host memory needs JAX's CPU backend. Add cpu to JAX_PLATFORMS.") from None


def host_memory() -> int:
    """The bytes that this process may use: the machine's, or less under a container's or a job's cgroup."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip().lstrip("/"))
        files = (Path("/sys/fs/cgroup", level, "memory.max") for level in (group, *group.parents))
        limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limits)


def describe(mesh: Mesh) -> str:
    return f"{mesh.size} × {mesh.devices.flat[0].device_kind}"


def shardings(mesh: Mesh, layout: Any) -> Any:
    """The shardings of a pytree of `SPLIT` and `SHARED`."""
    return jax.tree.map(lambda spec: NamedSharding(mesh, spec), layout)


def per_shard(function: Callable[..., Any], mesh: Mesh, inputs: Any, outputs: Any) -> Callable[..., Any]:
    """Runs `function` on each device's shard. Under plain jit, a sharded search would use collectives."""
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, check_vma=False)


def shard_key(key: jax.Array) -> jax.Array:
    """Inside `per_shard`, a key that differs between devices."""
    return jax.random.fold_in(key, jax.lax.axis_index(AXIS))
