"""The device mesh, and how data is laid out on it."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...envs.errors import UsageError

AXIS = "data"
SPLIT = PartitionSpec(AXIS)  # the leading axis, of environments or of a batch, is divided among devices
SHARED = PartitionSpec()


def device_mesh(count: int | None, skip: int = 0) -> Mesh:
    """`count` of each host's devices after its first `skip`, or all of those."""
    seen = jax.local_device_count()
    if skip + (count or 1) > seen:
        asked = (
            f"loop.devices is {count}"
            if not skip
            else f"acting on {skip} and learning need {skip + (count or 1)} devices"
        )
        raise UsageError(f"{asked}, but JAX sees {seen}.")
    return _mesh(jax.devices(), slice(skip, None if count is None else skip + count))


def host_mesh() -> Mesh:
    """The hosts' memory, as a mesh of one CPU device for each."""
    try:
        return _mesh(jax.devices("cpu"), slice(1))
    except RuntimeError:
        raise UsageError("replay in host memory needs JAX's CPU backend. Add cpu to JAX_PLATFORMS.") from None


def _mesh(devices: list[Any], of_each_host: slice) -> Mesh:
    hosts = [[device for device in devices if device.process_index == host] for host in range(jax.process_count())]
    # `jax.make_mesh` gives explicit axes, which mctx fails under.
    return Mesh(np.concatenate([own[of_each_host] for own in hosts]), (AXIS,))


def device_memory(mesh: Mesh) -> int | None:
    """The bytes that one device may use, or None for a CPU."""
    return (mesh.local_devices[0].memory_stats() or {}).get("bytes_limit")


def host_memory() -> int:
    """The bytes that this process may use: the machine's, or less under a container's or a job's cgroup."""
    limits = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip().lstrip("/"))
        files = (Path("/sys/fs/cgroup", level, "memory.max") for level in (group, *group.parents))
        limits += [int(text) for file in files if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min(limits)


def describe(mesh: Mesh) -> str:
    return f"{mesh.size} × {mesh.devices.flat[0].device_kind}" + f" on {jax.process_count()} hosts" * (
        jax.process_count() > 1
    )


def shardings(mesh: Mesh, layout: Any) -> Any:
    """The shardings of a pytree of `SPLIT` and `SHARED`."""
    return jax.tree.map(lambda spec: NamedSharding(mesh, spec), layout)


def on_mesh(shapes: Any, mesh: Mesh) -> Any:
    """The shapes of arrays that every device of `mesh` holds."""
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=shardings(mesh, SHARED)), shapes)


def per_shard(function: Callable[..., Any], mesh: Mesh, inputs: Any, outputs: Any) -> Callable[..., Any]:
    """Runs `function` on each device's shard. Under plain jit, a sharded search would use collectives."""
    return jax.shard_map(function, mesh=mesh, in_specs=inputs, out_specs=outputs, check_vma=False)


def shard_key(key: jax.Array) -> jax.Array:
    """Inside `per_shard`, a key that differs between devices."""
    return jax.random.fold_in(key, jax.lax.axis_index(AXIS))
