"""Run with eight simulated devices: one update of each family on one of them and on all, and the compiled programs."""

import dataclasses
import json
import re

import jax
import numpy as np

from helpers.runs import SMALL_MUZERO
from planax.launch.config.run_config import new_config
from planax.launch.loop import hosts
from planax.launch.loop.clock import Clock
from planax.launch.loop.collectors import ACTOR_LAYOUT, DeviceCollector
from planax.launch.loop.mesh import SHARED, SPLIT, device_mesh
from planax.launch.loop.plan import make_plan
from planax.launch.loop.programs import Seeds
from planax.launch.loop.stages import Learner

SETTINGS = {
    "gumbel_muzero": SMALL_MUZERO | {"agent.optimizer": "sgd"},
    "dreamer_v3": {"agent.batch_size": 8, "agent.batch_length": 3, "agent.horizon": 2, "agent.warmup_updates": 0},
}


def collectives(program):
    """The most elements that each kind of collective gives."""
    sizes = {}
    for shapes, kind in re.findall(
        r"= (.*?) (all-reduce|all-gather|all-to-all|collective-permute)\(", program.compiled.as_text()
    ):
        counts = [int(np.prod(json.loads(shape))) for shape in re.findall(r"\[[\d,]*\]", shapes)]
        sizes[kind] = max(sizes.get(kind, 0), sum(counts))
    return sizes


def examine(agent):
    def plan_on(devices):
        overrides = SETTINGS[agent] | {"loop.envs": 8, "loop.chunk": 8, "loop.devices": devices}
        return make_plan(new_config(agent, "cartpole", None, 1000, 0, overrides))

    plan, seeds, key = plan_on(8), Seeds(1, Clock()), jax.random.key(0)
    stages, sampling = plan.stages, plan.stages.replay.sampling
    state = jax.jit(stages.agent.init)(key)
    learner = Learner(state, key, np.int32(0), np.zeros(len(plan.info.metrics), np.float32))
    collector = DeviceCollector(stages.agent, plan.env, "train", 8, 8, stages.mesh, seeds)
    collect = seeds.program(
        lambda *given: collector.pure_collect(*given)[1], stages.mesh, (SHARED, ACTOR_LAYOUT), SPLIT
    )
    chunk = hosts.local(collect(stages.agent.acting_params(state), collector.start(key)))
    batch = jax.jit(
        lambda: stages.replay.sample(stages.replay.add(stages.replay.init(chunk), chunk), key, sampling.batch_size)[0]
    )()

    def update(mesh):
        learn = seeds.program(dataclasses.replace(stages, mesh=mesh).learn, mesh, (SHARED, SPLIT), (SHARED, SPLIT))
        return learn, learn(hosts.spread(learner, mesh, SHARED), hosts.local(batch))[0].agent.params

    (_, on_one), (learn, on_eight) = update(device_mesh(1)), update(stages.mesh)

    def distance(first, second):
        pairs = zip(*map(jax.tree.leaves, hosts.local((first, second))), strict=True)
        return float(np.sqrt(sum(((a - b) ** 2).sum() for a, b in pairs)))

    exported = jax.export.export(learn.jitted, platforms=["tpu"])(learner, batch)
    found = {"difference": distance(on_one, on_eight), "change": distance(on_one, state.params)}
    return found | {"acting": collectives(collect), "learning": collectives(learn), "platforms": exported.platforms}


if __name__ == "__main__":
    print(json.dumps({agent: examine(agent) for agent in SETTINGS}))
