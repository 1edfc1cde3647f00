"""Passing values between the hosts of a job, and between a host and its devices. One host passes nothing."""

import json
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, PartitionSpec

from ...envs.errors import UsageError
from .mesh import SHARED, shardings


def is_first() -> bool:
    """The first host keeps the logs and the lock."""
    return jax.process_index() == 0


def own_part(count: int) -> slice:
    """This host's rows, of `count` that are split over a mesh."""
    share = count // jax.process_count()
    return slice(jax.process_index() * share, (jax.process_index() + 1) * share)


def local(tree: Any) -> Any:
    """What this host's devices hold of each array, in NumPy."""

    def fetch(array: Any) -> np.ndarray:
        if not isinstance(array, jax.Array) or array.is_fully_addressable or array.is_fully_replicated:
            return np.asarray(array)
        axis = next(
            axis for axis, part in enumerate(array.sharding.shard_shape(array.shape)) if part < array.shape[axis]
        )
        shards = sorted(array.addressable_shards, key=lambda shard: shard.index[axis].start)
        return np.concatenate([shard.data for shard in shards], axis)

    return jax.tree.map(fetch, tree)


def spread(tree: Any, mesh: Mesh, layout: PartitionSpec) -> Any:
    """Arrays on `mesh`, from other arrays or from this host's part of them in NumPy."""
    sharding = shardings(mesh, layout)
    if jax.process_count() == 1:
        return jax.device_put(tree, sharding)
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), local(tree))


def key_on(mesh: Mesh, key: jax.Array) -> jax.Array:
    """A copy of a key that every host has, on all of `mesh`."""
    return jax.random.wrap_key_data(spread(np.array(jax.random.key_data(key)), mesh, SHARED))


def joined(tree: Any, axis: int) -> Any:
    """All hosts' NumPy arrays, end to end."""
    if jax.process_count() == 1:
        return tree
    return jax.tree.map(lambda x: np.concatenate(list(x), axis), multihost_utils.process_allgather(tree))


def greatest(*numbers: int) -> list[int]:
    """The greatest of each over the hosts. Whatever depends on time or on a signal is agreed in this way."""
    return joined(np.array([numbers], np.int32), 0).max(0).tolist()


def require_same(values: dict[str, Any]) -> None:
    """Raises on every host if some has other values, naming the first."""
    if jax.process_count() == 1:
        return
    text = json.dumps(values).encode()
    padded = np.frombuffer(text.ljust(greatest(len(text))[0]), np.uint8)
    first, *others = (json.loads(row.tobytes()) for row in joined(padded[None], 0))
    for host, other in enumerate(others, start=1):
        for name in first | other:
            if first.get(name) != other.get(name):
                raise UsageError(f"hosts differ: {name} is {first.get(name)} on 0, and {other.get(name)} on {host}.")
