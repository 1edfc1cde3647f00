"""Compiled functions over a mesh, for one seed or for several at once."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from ...envs.adapters.workers import usable_cores
from . import hosts
from .clock import Clock
from .mesh import SHARED, shardings


@functools.cache
def _compilers() -> concurrent.futures.Executor:
    # Hosts tune GPU kernels together, so they must compile in one order.
    return concurrent.futures.ThreadPoolExecutor(usable_cores() if jax.process_count() == 1 else 1, "compiler")


class Program:
    """A function that is compiled once, on the clock. Inputs of another shape are an error, not a recompile."""

    def __init__(
        self,
        function: Callable[..., Any],
        clock: Clock,
        mesh: Mesh,
        inputs: tuple[Any, ...],
        outputs: Any,
        donate: tuple[int, ...] = (),
    ) -> None:
        ins, outs = shardings(mesh, inputs), shardings(mesh, outputs)
        self.jitted = jax.jit(function, in_shardings=ins, out_shardings=outs, donate_argnums=donate)
        self.mesh, self._clock = mesh, clock
        self._compiling: concurrent.futures.Future[Any] | None = None

    def prepare(self, *arguments: Any) -> Any:
        """Starts compiling, for arguments that may be only shapes, and gives the shapes of the results at once."""
        if self._compiling is None:
            with self._clock.timing("compiling"):
                lowered = self.jitted.lower(*arguments)
            self._results, self._compiling = lowered.out_info, _compilers().submit(lowered.compile)
        return self._results

    @property
    def compiled(self) -> Any:
        """The executable, once it is ready, or None if nothing has asked for it."""
        if self._compiling is not None and not self._compiling.done():
            with self._clock.timing("compiling"):
                concurrent.futures.wait([self._compiling])
        return self._compiling and self._compiling.result()

    def __call__(self, *arguments: Any) -> Any:
        self.prepare(*arguments)
        return self.compiled(*arguments)


@dataclasses.dataclass(frozen=True)
class Seeds:
    """With several seeds, every array of a run has a first axis over them, and every program is vmapped."""

    count: int
    clock: Clock
    programs: list[Program] = dataclasses.field(default_factory=list)  # all that were made, for their memory

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.count == 1 else (self.count,)

    def layout(self, layout: Any) -> Any:
        return jax.tree.map(lambda spec: PartitionSpec(*[None] * len(self.shape), *spec), layout)

    def program(
        self, function: Callable[..., Any], mesh: Mesh, inputs: Any, outputs: Any, donate: tuple[int, ...] = ()
    ) -> Program:
        function = jax.vmap(function, axis_size=self.count) if self.shape else function
        self.programs.append(Program(function, self.clock, mesh, self.layout(inputs), self.layout(outputs), donate))
        return self.programs[-1]

    def each(self, value: Any, dtype: Any = np.int32) -> np.ndarray:
        """An argument of a program, from one value or one for each seed."""
        return np.broadcast_to(np.asarray(value, dtype), self.count).reshape(self.shape)

    def rows(self, tree: Any) -> Any:
        """Results in NumPy, with an axis of seeds even if there is one."""
        return jax.tree.map(lambda x: x if self.shape else x[None], hosts.local(tree))

    def common(self, counter: jax.Array) -> int:
        return int(self.rows(counter)[0])

    def keys(self, keys: list[jax.Array], mesh: Mesh) -> jax.Array:
        return hosts.key_on(mesh, jax.numpy.stack(keys).reshape(self.shape))


class OneSeed:
    """Reads and replaces one seed's part of a pytree."""

    def __init__(self, seeds: Seeds, mesh: Mesh, layout: Any) -> None:
        def read(tree: Any, index: jax.Array) -> Any:
            return jax.tree.map(lambda x: x[index], tree)

        def write(tree: Any, index: jax.Array, part: Any) -> Any:
            return jax.tree.map(lambda x, one: x.at[index].set(one), tree, part)

        self._alone, every = not seeds.shape, seeds.layout(layout)
        self._read = Program(read, seeds.clock, mesh, (every, SHARED), layout)
        self._write = Program(write, seeds.clock, mesh, (every, SHARED, layout), every, donate=(0,))

    def read(self, tree: Any, index: int) -> Any:
        return tree if self._alone else self._read(tree, np.int32(index))

    def write(self, tree: Any, index: int, part: Any) -> Any:
        return part if self._alone else self._write(tree, np.int32(index), part)
