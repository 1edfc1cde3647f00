"""Distances in an MDP's graph of transitions, on the host."""

from typing import Any

import numpy as np
import scipy


def steps_to(targets: np.ndarray, successors: Any, usable: Any) -> np.ndarray:
    """The `[S]` fewest steps to a state of the mask `targets`, along the `[S, ...]` successors that are `usable`."""
    size = len(targets)
    if not targets.any():
        return np.full(size, np.inf)
    usable = np.reshape(usable, (size, -1))
    ends = np.reshape(np.asarray(successors), usable.shape)[usable]
    starts = np.append(0, usable.sum(-1).cumsum()).astype(np.int32)
    graph = scipy.sparse.csr_array((np.ones(len(ends), bool), ends, starts), (size, size))
    return scipy.sparse.csgraph.dijkstra(
        graph.T.tocsr(), indices=np.flatnonzero(targets), unweighted=True, min_only=True
    )
