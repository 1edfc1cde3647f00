"""A finite MDP as arrays, dense or padded sparse."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ..errors import UsageError
from . import checks, entries

ALIGNMENT = 64  # bytes. JAX's CPU backend uses an array so aligned without copying it.
TABULATED_AT_ONCE = 2**22


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class TabularMDP:
    """S states, A actions and K successors of each pair. A pytree, whose arrays may all have a leading batch axis.

    What a row lacks of one is the chance that nothing more counts, so a terminal state has empty rows and no reward.
    NumPy input stays on the host in its own precision, so that `solve` can use all of it.
    """

    next_states: Any  # [S, A, K], or None if dense: then K is S
    probabilities: Any  # [S, A, K]
    rewards: Any  # [S, A], expected
    available: Any  # [S, A], whether the action may be taken
    terminal: Any  # [S]
    ending: Any = None  # [S, A], the chance that the episode ends on this step with no successor, or None

    _valid = False  # not a field, so a changed copy is checked again

    @property
    def num_states(self) -> int:
        return self.probabilities.shape[-3]

    @property
    def num_actions(self) -> int:
        return self.probabilities.shape[-2]

    @classmethod
    def from_dense(cls, transitions: Any, rewards: Any, *, terminal: Any = None, available: Any = None) -> "TabularMDP":
        """From `[S, A, S]` transitions, and `[S, A]` or `[S, A, S]` rewards."""
        return cls.from_sparse(None, transitions, rewards, terminal=terminal, available=available)

    @classmethod
    def from_sparse(
        cls,
        next_states: Any,
        probabilities: Any,
        rewards: Any,
        *,
        terminal: Any = None,
        available: Any = None,
        ending: Any = None,
    ) -> "TabularMDP":
        """From `[S, A, K]` successors and their probabilities, padded with zeros, and `[S, A]` or `[S, A, K]` rewards.

        `terminal` is a mask or a list of states. A reward of −∞ also marks an action as unavailable.
        Rows that sum to less than one are left for `validate` and `solve` to refuse.
        """
        given = next_states, probabilities, rewards, available, ending
        xp: Any = jnp if is_traced(*given, terminal) or isinstance(probabilities, jax.Array) else np
        next_states, probabilities, rewards, available, ending = (
            None if array is None else checks.as_numbers(xp, array) for array in given
        )
        if terminal is not None and not is_traced(terminal):
            terminal = checks.as_numbers(np, terminal)
        terminal = checks.check_shapes(next_states, probabilities, rewards, terminal, available, ending)
        assert probabilities is not None and rewards is not None
        if rewards.shape == probabilities.shape:
            rewards = (probabilities * xp.where(probabilities == 0, 0, rewards)).sum(-1)
        terminal = _keep(True, xp.broadcast_to(terminal, rewards.shape[:-1]))
        available = (rewards != -np.inf) & (True if available is None else available.astype(bool))
        live = available & ~terminal[..., None]
        dtype = xp.promote_types(xp.result_type(probabilities, rewards), np.float32)
        mdp = cls(
            None if next_states is None else _keep(live[..., None], next_states),
            _keep(live[..., None], probabilities, dtype),
            _keep(live, rewards, dtype),
            available | terminal[..., None],
            terminal,
            None if ending is None else _keep(live, ending, dtype),
        )
        valid = not is_traced(mdp) and checks.check_entries(mdp, short_rows=True)
        if next_states is not None and next_states.dtype != np.int32:
            mdp = mdp.replace(next_states=_keep(True, mdp.next_states, np.int32))
        return mdp._sealed(valid)

    @classmethod
    def from_scipy(cls, transitions: Any, rewards: Any, *, terminal: Any = None, available: Any = None) -> "TabularMDP":
        """From `[S, A]` rewards and a sparse `[S·A, S]` matrix with row `s·A + a`, or a list of A `[S, S]` matrices."""
        rows = entries.stack_actions(transitions, np.shape(rewards))
        return cls.from_sparse(*entries.pad(rows), rewards, terminal=terminal, available=available)

    @classmethod
    def from_gymnasium(cls, env: Any) -> "TabularMDP":
        """From a toy-text environment's own table, with the same state numbers. Time limits are left out."""
        rows, rewards, ending = entries.read_gymnasium(env)
        terminal = ((ending == 1) & (rewards == 0)).all(-1)
        return cls.from_sparse(*entries.pad(rows), rewards, terminal=terminal, ending=ending)

    @classmethod
    def from_function(
        cls, outcomes: Callable[..., Any], num_states: int, num_actions: int, **masks: Any
    ) -> "TabularMDP":
        """Tabulates a JAX function `(state, action) -> next states [K], probabilities [K], rewards [K] or []`."""

        def row(state: jax.Array, action: jax.Array) -> tuple[jax.Array, ...]:
            next_states, probabilities, rewards = (jnp.atleast_1d(jnp.asarray(x)) for x in outcomes(state, action))
            return next_states, probabilities, (probabilities * jnp.where(probabilities == 0, 0, rewards)).sum()

        width = jax.eval_shape(row, np.int32(0), np.int32(0))[0].size
        checks.check_size(num_states, num_actions, width)
        at_once = max(1, TABULATED_AT_ONCE // (num_actions * width))

        def rows(state: jax.Array) -> tuple[jax.Array, ...]:
            return jax.vmap(row, (None, 0))(state, jnp.arange(num_actions, dtype=jnp.int32))

        tabulate = jax.jit(lambda: jax.lax.map(rows, jnp.arange(num_states, dtype=jnp.int32), batch_size=at_once))
        return cls.from_sparse(*tabulate(), **masks)

    @classmethod
    def stack(cls, mdps: Sequence["TabularMDP"]) -> "TabularMDP":
        """MDPs of one shape as a batch."""
        if len({tuple(map(np.shape, vars(mdp.replace()).values())) for mdp in mdps}) != 1:
            raise UsageError("a batch takes one or more MDPs of the same form and shape.")
        batch = jax.tree.map(lambda *arrays: _keep(True, np.stack(arrays)), *mdps)
        return batch._sealed(all(mdp._valid for mdp in mdps))

    def _sealed(self, valid: bool) -> "TabularMDP":
        """With read-only arrays, so that what was checked stays true."""
        for array in jax.tree.leaves(self):
            if isinstance(array, np.ndarray):
                array.flags.writeable = False
        object.__setattr__(self, "_valid", valid)
        return self

    def replace(self, **fields: Any) -> "TabularMDP":
        return dataclasses.replace(self, **fields)

    def with_rewards(self, rewards: Any) -> "TabularMDP":
        """The same dynamics with other `[S, A]` rewards, or with a `[B, S, A]` batch of them for `solve`."""
        return self.replace(rewards=rewards * ~self.terminal[..., None])

    def validate(self) -> None:
        """Raises a `UsageError` that names the first state and action whose row is not a distribution."""
        if not self._valid:
            checks.check_entries(self, short_rows=False)

    def dense(self) -> Any:
        """The `[S, A, S]` transitions, as NumPy if this MDP is."""
        if self.next_states is None:
            return self.probabilities
        shape = self.num_states, self.num_actions, self.num_states
        checks.check_size(*shape)
        if isinstance(self.probabilities, np.ndarray) and isinstance(self.next_states, np.ndarray):
            return self.to_scipy().toarray().reshape(shape)
        states, actions, _ = np.indices(self.next_states.shape, sparse=True)
        return jnp.zeros(shape, self.probabilities.dtype).at[states, actions, self.next_states].add(self.probabilities)

    def successors(self) -> Any:
        """The `[S, A, K]` next states, of a dense MDP too."""
        if self.next_states is None:
            return jnp.broadcast_to(jnp.arange(self.num_states, dtype=jnp.int32), self.probabilities.shape)
        return self.next_states

    def to_scipy(self) -> "scipy.sparse.csr_array":
        """The `[S·A, S]` transitions, with row `s·A + a`."""
        probabilities = np.asarray(self.probabilities).reshape(self.num_states * self.num_actions, -1)
        rows, slots = np.nonzero(probabilities)
        columns = slots if self.next_states is None else np.reshape(self.next_states, probabilities.shape)[rows, slots]
        shape = len(probabilities), self.num_states
        return scipy.sparse.csr_array((probabilities[rows, slots], (rows, columns)), shape)


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))  # pyright: ignore


def _keep(mask: Any, array: Any, dtype: Any = None) -> Any:
    """A copy of `array` that is zero outside `mask`."""
    dtype = array.dtype if dtype is None else dtype
    if isinstance(array, jax.Array):
        return jnp.where(mask, array, 0).astype(dtype)
    size = array.size * np.dtype(dtype).itemsize
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    copy = memory[start : start + size].view(dtype).reshape(array.shape)
    np.copyto(copy, array, casting="unsafe", where=True if np.all(mask) else mask)
    return copy
