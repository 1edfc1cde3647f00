"""One episode of a policy as a video."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import jax
import numpy as np
from dm_env import TimeStep

from ..agents.networks.inputs import senses
from ..envs.errors import UsageError
from ..envs.protocols import LAST, is_env
from ..envs.timesteps import start
from .policy import Policy

MAX_FRAMES = 5000
SMALLEST_SIDE = 160
MOST_PLANES_OF_STONES = 17  # Go has the most
SIDES = np.array([[230, 80, 60], [60, 130, 230], [240, 200, 60]])  # the colours of a board's first planes


def episode(policy: Policy, env: Any, seed: int) -> Iterator[TimeStep]:
    """The time steps of one episode."""
    policy.reset()
    with contextlib.ExitStack() as cleanup:
        if is_env(env):
            key, step = jax.random.key(np.uint32(seed)), jax.jit(env.step)
            state, timestep = start(env, key)
        else:
            pool = cleanup.enter_context(contextlib.closing(env(np.array([seed % 2**31], np.int32))))
            timestep = jax.tree.map(lambda x: np.array(x[0]), pool.reset())
        for time in itertools.count():
            yield timestep
            if timestep.step_type == LAST:
                return
            if is_env(env):
                state, timestep = step(state, jax.random.fold_in(key, time), policy(timestep))  # pyright: ignore
            else:
                timestep = jax.tree.map(lambda x: np.array(x[0]), pool.step(np.array([policy(timestep)])))  # pyright: ignore


def write_video(policy: Policy, env: Any, path: Path, seed: int) -> None:
    """An environment with a `render(observation)` is drawn by that, and any other by its image or its grid."""
    draw = getattr(env, "render", None) or _as_picture(policy)
    steps = itertools.islice(episode(policy, policy.env or env, seed), MAX_FRAMES)
    bare = policy.env is not None and not isinstance(env.observation_spec(), Mapping)  # showing the state wraps it
    seen = (timestep.observation["observation"] if bare else timestep.observation for timestep in steps)
    frames = np.stack([_enlarged(np.asarray(draw(observation))) for observation in seen])
    imageio.imwrite(path, frames, extension=path.suffix.lower(), duration=50 if len(frames) > 50 else 400, loop=0)


def _as_picture(policy: Policy) -> Callable[[Any], np.ndarray]:
    pictures = [name for name, spec in senses(policy.specs.observation).items() if len(spec.shape) in (2, 3)]
    if not pictures:
        raise UsageError("this environment has no image and no `render` to film. dmc_pixels/* and atari/* have.")

    def draw(observation: Any) -> np.ndarray:
        array = np.atleast_3d(senses(observation)[pictures[0]])
        if array.dtype == np.uint8 and array.shape[-1] in (1, 3):
            return np.broadcast_to(array, (*array.shape[:2], 3))
        planes = array
        if policy.specs.has_two_players:
            if array.shape[-1] > MOST_PLANES_OF_STONES:
                raise UsageError("only games with one kind of piece can be filmed. `planax play` draws chess.")
            planes = np.roll(array[..., :2], observation["to_play"], -1)  # each side keeps its colour
        return np.clip(planes.astype(np.float32) @ np.resize(SIDES, (planes.shape[-1], 3)), 0, 255).astype(np.uint8)

    return draw


def _enlarged(frame: np.ndarray) -> np.ndarray:
    times = max(1, SMALLEST_SIDE // max(frame.shape[:2]))
    return frame.repeat(times, 0).repeat(times, 1)
