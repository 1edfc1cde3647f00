"""What decides an environment's time steps, with every adapter."""

import contextlib
import itertools

import jax
import numpy as np
import pytest

from helpers import foreign
from helpers.counting import CountingPool, tiny
from planax.envs import LAST, Specs, from_dm_env, from_gymnasium, make
from planax.envs.adapters import workers
from planax.envs.adapters.settings import AtariSettings, DmcPixelSettings, DmcSettings
from planax.envs.conformance import _EnvAsPool
from planax.envs.protocols import is_env
from planax.launch.loop import hosts
from planax.launch.loop.clock import Clock
from planax.launch.loop.machine import make_collector
from planax.launch.loop.mesh import device_mesh
from planax.launch.loop.programs import Seeds


def streams(env, seeds, ticks, after_last):
    """Each environment's time steps as numbers, under action 1, or `after_last` where that is to be ignored."""
    seeds = np.array(seeds, np.int32)
    with contextlib.closing(_EnvAsPool(env, seeds) if is_env(env) else env(seeds)) as pool:
        spec, timesteps = pool.action_spec(), [pool.reset()]
        for _ in range(ticks):
            actions = np.where(timesteps[-1].step_type == LAST, after_last, 1)
            timesteps.append(pool.step(actions.reshape(-1, *spec.shape).astype(spec.dtype)))
    assert np.any([timestep.step_type == LAST for timestep in timesteps[:-2]], axis=0).all()
    return np.hstack([array.reshape(len(seeds), -1) for array in jax.tree.leaves(timesteps)])


@pytest.mark.parametrize(
    ("name", "settings", "ticks"),
    [
        ("cartpole", None, 15),
        ("pgx/kuhn_poker", None, 20),
        ("gymnax/CartPole-v1", None, 15),
        ("envpool/CartPole-v1", None, 15),
        ("atari/breakout", AtariSettings(life_loss=True, sticky=0.25, size=32), 80),
        ("dmc/cartpole_swingup", DmcSettings(action_repeat=600), 4),
        ("dmc_pixels/cartpole_two_poles", DmcPixelSettings(action_repeat=600, size=32), 4),
        ("gym/CartPole-v1", None, 15),
        ("dm_env", None, 4),
    ],
)
def test_a_stream_depends_on_its_seed_and_not_on_its_pool_or_the_action_after_last(
    name, settings, ticks, request, monkeypatch
):
    if name.startswith("dmc_pixels"):
        request.getfixturevalue("renderer")
    if name.startswith("gymnax"):
        pytest.importorskip("gymnax")
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    env = from_dm_env(foreign.DmDice) if name == "dm_env" else make(name, settings)
    (five, six), (again, seven) = streams(env, [5, 6], ticks, after_last=1), streams(env, [6, 7], ticks, after_last=0)
    rounding = 1e-6 if name == "cartpole" else 0  # XLA may round its physics differently in each place of a batch
    np.testing.assert_allclose(again, six, rtol=0, atol=rounding)
    assert not any(np.allclose(*pair, atol=1e-6) for pair in [(five, six), (six, seven), (five, seven)])


def test_workers_seed_the_global_generators_and_leave_the_accelerator_alone(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu")
    seen = []
    for seeds in [5, 6], [6]:
        with contextlib.closing(from_gymnasium(foreign.Careless)(np.array(seeds, np.int32))) as pool:
            seen += pool.reset().observation.tolist()
    five, six, again = np.array(seen)
    assert (six == again).all() and (five[:2] != six[:2]).all() and five[2] == 1


def test_no_two_hosts_runs_or_resumptions_give_their_pools_the_same_seed(monkeypatch):
    given = []

    def open_pool(seeds):
        given.extend(seeds)
        return CountingPool(seeds)

    agent = tiny(Specs.of(CountingPool([])))
    collector = make_collector(agent, open_pool, "train", 8, 1, device_mesh(1), Seeds(1, Clock()))
    for host, seed, ticks in itertools.product((0, 1), (3, 4), (0, 100)):
        monkeypatch.setattr(hosts, "own_part", lambda count, host=host: slice(4 * host, 4 * host + 4))
        collector.start(jax.random.key(seed), ticks)
    assert len(set(given)) == len(given) == 8 * 4
