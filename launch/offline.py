"""Training from a data set: replay is filled once, and no environment takes a step."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs

from ..agents.protocols import NeedsOwnActions, RemembersMoves, Steps
from ..envs.errors import UsageError
from .loop import hosts
from .loop.mesh import SHARED, SPLIT, per_shard, shard_key
from .loop.plan import Plan
from .loop.programs import Program
from .loop.stages import REPLAY_LAYOUT
from .session import Session
from .storage import datasets
from .storage.leaves import by_name
from .storage.leaves import fill as fill_in
from .storage.specs import same_specs


def check(plan: Plan) -> None:
    """Refuses an agent or an environment that does not go with the data."""
    if plan.config.replay.data is None:
        return
    agent, name, sampling = plan.agent, plan.config.agent.name, plan.stages.replay.sampling
    obstacle = agent.offline_obstacle if isinstance(agent, NeedsOwnActions) else None
    if obstacle or sampling.is_online:
        raise UsageError(f"{name} cannot learn from a data set: {obstacle or 'it has no replay. Try dqn.'}")
    if (path := Path(plan.config.replay.data)).exists():  # once saved, a run needs it no more
        header = datasets.read_header(path)
        if not same_specs(header["specs"], plan.specs):
            raise UsageError(f"{path} comes from {header['env']}, with other observations or actions than this run's.")
        if header["ticks"] < sampling.span + plan.config.loop.chunk:
            raise UsageError(f"{path} has {header['ticks']} steps of each environment, too few for a window.")
        for _ in _parts(plan):  # a fault in any of them is found before the run's folder is made
            pass


def fill(session: Session) -> None:
    """Shows a new agent each step as if it were acting, which gives the extras that it expects replay to hold."""
    plan, stages, agent = session.plan, session.plan.stages, session.plan.agent
    if plan.config.replay.data is None or session.ticks:
        return

    def watch(params: Any, key: jax.Array, memory: Any, chunk: Steps) -> tuple[Any, Steps]:
        def tick(memory: Any, given: Any) -> tuple[Any, Steps]:
            _, memory, extras = agent.act(params, given[0], memory, given[1].timestep, "train")
            memory = agent.remember(memory, given[1].action) if isinstance(agent, RemembersMoves) else memory
            return memory, given[1]._replace(extras=extras)

        swap = functools.partial(jax.tree.map, lambda x: x.swapaxes(0, 1))
        memory, steps = jax.lax.scan(tick, memory, (jax.random.split(shard_key(key), plan.schedule.chunk), swap(chunk)))
        return memory, swap(steps)

    inputs, clock, mesh = (SHARED, SHARED, SPLIT, SPLIT), session.clock, stages.mesh
    label = Program(per_shard(watch, mesh, inputs, SPLIT), clock, mesh, inputs, SPLIT)
    add = Program(stages.add, clock, stages.replay_mesh, (REPLAY_LAYOUT, SPLIT, SPLIT), REPLAY_LAYOUT, donate=(0,))
    forget = Program(lambda: agent.init_memory(jnp.arange(plan.config.loop.envs)), clock, mesh, (), SPLIT)
    with clock.timing("replay"):
        for run in session.runs:
            learner, replay, memory = session.learner(run), session.replay(run), forget()
            for index, chunk in enumerate(_chunks(plan)):
                key = hosts.key_on(mesh, jax.random.fold_in(learner.key, 2**31 + index))
                memory, steps = label(agent.acting_params(learner.agent), key, memory, hosts.spread(chunk, mesh, SPLIT))
                replay = add(replay, hosts.spread(steps, stages.replay_mesh, SPLIT), None)
            session.set_replay(run, replay)


def _chunks(plan: Plan) -> Iterator[Steps]:
    """This host's streams, `loop.chunk` ticks at a time. A last, shorter stretch is left out."""
    template, size = plan.chunk._replace(extras=None), plan.schedule.chunk
    ours, left = hosts.own_part(plan.config.loop.envs), {}
    for part in _parts(plan):
        arrays = {name: np.concatenate([left[name], x[ours]], 1) if left else x[ours] for name, x in part.items()}
        whole = arrays["reward"].shape[1] // size * size
        for start in range(0, whole, size):
            named = {name: arrays[_stored_as(name)][:, start : start + size] for name in by_name(template)}
            yield fill_in(template, named)
        left = {name: x[:, whole:] for name, x in arrays.items()}


def _parts(plan: Plan) -> Iterator[dict[str, np.ndarray]]:
    leaves = by_name(plan.chunk._replace(extras=None))
    arrays = {_stored_as(name): specs.Array(like.shape[2:], like.dtype) for name, like in leaves.items()}
    kinds = {"step_type": specs.DiscreteArray(3), "action": plan.specs.action, "observation": plan.specs.observation}
    for name, spec in kinds.items():
        if isinstance(spec, specs.DiscreteArray):
            arrays[name] = spec.replace(dtype=arrays[name].dtype)
    return datasets.read_parts(Path(str(plan.config.replay.data)), arrays)


def _stored_as(name: str) -> str:
    return name.removeprefix("timestep.")
