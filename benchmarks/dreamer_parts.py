"""Each of DreamerV3's rewrites beside its plain form, forward and backward, on a batch of 16×64.

python benchmarks/dreamer_parts.py 1m 12m
"""

import argparse
import functools
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from dm_env import specs
from search import milliseconds

from planax.agents.dreamer import images, world_model
from planax.agents.dreamer.recipes import dreamer_v3
from planax.agents.dreamer.settings import V3Settings
from planax.agents.networks.convolution import convolve
from planax.envs import Specs

KEY, LENGTH, BATCH = jax.random.key(0), 64, 16


def plain_scan(module, method, params, carry, xs, dtype):
    return jax.lax.scan(functools.partial(module.apply, {"params": params}, method=method), carry, xs)[1]


def plain_pool(x, kernel):
    y = convolve(x, kernel.astype(x.dtype))
    return y.reshape(len(y), y.shape[1] // 2, 2, y.shape[2] // 2, 2, -1).max((2, 4))


def plain_upsample(x, kernel):
    return convolve(x.repeat(2, 1).repeat(2, 2), kernel.astype(x.dtype))


def compare(name, loss, patch, *arguments):
    def gradient(*arguments):
        return jax.grad(loss)(*arguments)

    times, _ = milliseconds({"plain": patch(gradient), "rewritten": gradient}, *arguments)
    print(f"| {name} | {times['plain']:.1f} | {times['rewritten']:.1f} | {times['plain'] / times['rewritten']:.1f} |")


def measure(size):
    def build(observation):
        agent = dreamer_v3(Specs(observation, specs.BoundedArray((6,), np.float32, -1, 1)), V3Settings(size=size))
        return agent.world, jax.jit(agent.init)(KEY).params

    def energy(tree):
        return sum(jnp.square(leaf.astype(jnp.float32)).mean() for leaf in jax.tree.leaves(tree))

    world, params = build(specs.Array((24,), np.float32))

    def recurrent(params, vectors):
        flags, start = vectors[..., 0] > 2, world.rssm.zero_state(BATCH)
        sequence = world_model.Sequence({"observation": vectors}, vectors[..., :6], None, flags, None, None, start)
        return energy(world.filter(params, sequence, world.rssm.latent.noise(KEY, flags.shape)))

    patch = mock.patch.object(world_model, "deferring_scan", plain_scan)
    compare(f"RSSM, {size}", recurrent, patch, params, jax.random.normal(KEY, (LENGTH, BATCH, 24)))

    seeing, params = build(specs.Array((64, 64, 3), np.uint8))

    def convolutional(params, frames, state):
        embedding = seeing.encoder.apply({"params": params["encoder"]}, {"observation": frames})
        return energy((embedding, seeing.decode(params, state)["observation"].prediction))

    patch = mock.patch.multiple(images, convolve_and_pool=plain_pool, upsample_and_convolve=plain_upsample)
    frames = jax.random.bits(KEY, (LENGTH * BATCH, 64, 64, 3), jnp.uint8)
    compare(f"convolutions, {size}", convolutional, patch, params, frames, seeing.rssm.zero_state(LENGTH * BATCH))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", default=["1m"] if jax.default_backend() == "cpu" else ["1m", "12m", "200m"])
    sizes = parser.parse_args().sizes
    print(f"{jax.devices()[0].device_kind}; milliseconds\n\n| part | plain | rewritten | gain |\n|---|---|---|---|")
    for size in sizes:
        measure(size)
