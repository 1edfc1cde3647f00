"""One problem or a batch of them, in a chosen precision and laid out on devices."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ...envs.errors import UsageError
from ...envs.tabular.mdp import TabularMDP
from .bounds import Solution

_RANKS = {"next_states": 3, "probabilities": 3, "rewards": 2, "available": 2, "terminal": 1, "ending": 2}


def _batched_fields(mdp: TabularMDP) -> dict[str, Any]:
    return {name: getattr(mdp, name) for name, rank in _RANKS.items() if np.ndim(getattr(mdp, name)) > rank}


@dataclasses.dataclass(frozen=True)
class Problems:
    """Any of the MDP's arrays may have the batch axis. The others are shared, and never copied for each member."""

    mdp: TabularMDP
    discount: Any  # of shape `batch`

    @classmethod
    def of(cls, mdp: TabularMDP, discount: Any) -> "Problems":
        discount = np.asarray(discount, float)
        if len(wrong := discount[~((discount >= 0) & (discount <= 1))]):
            raise UsageError(f"the discount must be from 0 to 1, not {wrong[0]}.")
        if mdp.rewards.shape[-2:] != (pairs := (mdp.num_states, mdp.num_actions)):
            raise UsageError(f"rewards must have shape {list(pairs)}, not {list(mdp.rewards.shape)}.")
        shapes = {array.shape[: -_RANKS[name]] for name, array in _batched_fields(mdp).items()} | {discount.shape}
        batch = max(shapes, key=len)
        if len(batch) > 1 or 0 in batch or shapes - {batch, ()}:
            found = " and ".join(str(list(shape)) for shape in sorted(shapes - {()}))
            raise UsageError(f"MDPs, rewards and discounts may share one batch axis, not {found}.")
        return cls(mdp, np.broadcast_to(discount, batch))

    @property
    def batch(self) -> tuple[int, ...]:
        return self.discount.shape

    def is_on_one_cpu(self) -> bool:
        return [device.platform for device in self.mdp.probabilities.devices()] == ["cpu"]

    def zeros(self, dtype: Any) -> np.ndarray:
        return np.zeros((*self.batch, self.mdp.num_states), dtype)

    def on_devices(self, dtype: Any, mesh: Mesh | None) -> "Problems":
        """On a mesh, the divided axis is filled up with copies of its last entry, which change no other."""
        mdp, discount = self.mdp, self.discount.astype(dtype)
        # `[...]` makes a new NumPy view. JAX would reuse the float32 copy of an array that a live program has captured.
        mdp = jax.tree.map(lambda x: x.astype(dtype, copy=False)[...] if x.dtype.kind == "f" else x[...], mdp)
        if mesh is None:
            return Problems(*jax.device_put((mdp, discount)))
        extra = -(self.batch or (mdp.num_states,))[0] % mesh.size

        def divide(array: Any) -> jax.Array:
            if extra:
                array = np.pad(array, [(0, extra)] + [(0, 0)] * (array.ndim - 1), mode="edge")
            return jax.device_put(array, NamedSharding(mesh, PartitionSpec(mesh.axis_names)))

        if self.batch:
            return Problems(mdp.replace(**jax.tree.map(divide, _batched_fields(mdp))), divide(discount))
        if mdp.next_states is None and extra:
            mdp = mdp.replace(probabilities=np.pad(mdp.probabilities, [(0, 0), (0, 0), (0, extra)]))
        return Problems(jax.tree.map(divide, mdp), discount)

    def run(self, solver: Callable[..., Solution], tolerance: float, iterations: int, *starts: Any) -> Solution:
        starts = tuple(self.zeros(self.discount.dtype) if start is None else start for start in starts)
        solver = functools.partial(_run_batch, solver) if self.batch else solver
        return solver(self.mdp, self.discount, tolerance, iterations, *starts)

    def undiscounted_members(self, among: np.ndarray) -> Iterator[tuple[tuple[int, ...], TabularMDP]]:
        """The index and the MDP of each of these members that has a discount of 1."""
        mdp = jax.device_get(self.mdp)
        for index in map(tuple, np.argwhere(among & (np.asarray(self.discount) == 1))):
            yield index, mdp.replace(**{name: array[index] for name, array in _batched_fields(mdp).items()})

    def trim(self, solution: Solution) -> Solution:
        """A solution on the host, without what `on_devices` added. One problem gets plain numbers."""
        values, policy, *numbers = (np.array(part)[tuple(map(slice, self.batch))] for part in solution)
        numbers = numbers if self.batch else [number.item() for number in numbers]
        return Solution(values[..., : self.mdp.num_states], policy[..., : self.mdp.num_states], *numbers)


@functools.partial(jax.jit, static_argnums=0)
def _run_batch(solver: Any, mdp: TabularMDP, discount: Any, tolerance: Any, iterations: Any, *starts: Any) -> Solution:
    def member(fields: dict[str, Any], discount: Any, *starts: Any) -> Solution:
        return solver(mdp.replace(**fields), discount, tolerance, iterations, *starts)

    return jax.vmap(member)(_batched_fields(mdp), discount, *starts)
