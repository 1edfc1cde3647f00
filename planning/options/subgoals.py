"""Options that go to a subgoal."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy

from ...envs.tabular.mdp import TabularMDP
from ...envs.tasks.maze import Maze
from ...envs.tasks.rooms import HALLWAYS
from ..exact.backup import expected
from ..exact.iteration import value_iteration
from .models import Option


@jax.jit
def subgoal_option(mdp: TabularMDP, region: Any, target: Any, discount: Any) -> Option:
    """Makes for the `[S]` mask `target` as fast as it can, and ends there or on leaving the mask `region`."""
    inside = region & ~target
    arrivals = expected(mdp, target.astype(mdp.probabilities.dtype))
    local = mdp.replace(probabilities=mdp.probabilities * inside[mdp.successors()], rewards=arrivals)
    return Option(inside, value_iteration(local, discount).policy, (~inside).astype(arrivals.dtype))


def hallway_options(rooms: Maze, discount: float, hallways: Any = HALLWAYS) -> Option:
    """For each room and each hallway that it has, the option that goes there. `hallways` are rows and columns.

    It may start in the room or in the room's other hallways. The default hallways give the eight of `four_rooms`.
    """
    doors = np.zeros(rooms.mdp.num_states, bool)
    doors[[rooms.state_at(*cell) for cell in hallways]] = True
    labels: Any = scipy.ndimage.label(rooms.grid(~doors, False))
    room_of = labels[0][tuple(rooms.cells.T)]
    options = []
    for room in range(1, room_of.max() + 1):
        beside = doors & (room_of[rooms.neighbours] == room).any(-1)
        for door in np.flatnonzero(beside):
            target = np.arange(len(doors)) == door
            option = subgoal_option(rooms.mdp, room_of == room, target, discount)
            options.append(option._replace(initiation=option.initiation | (beside & ~target)))
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *options)
