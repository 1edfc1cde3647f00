"""What the known answers leave out, against closed forms and plain versions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from dm_env import specs

from planax.agents.dreamer import cells, latents, outputs, policies
from planax.agents.dreamer.deferred import deferring_scan
from planax.agents.dreamer.estimators import SlowRegulariser, TargetCritic
from planax.agents.dreamer.exploration import Noisy, NoisyPlans
from planax.agents.dreamer.layers import PLAIN_ELU, RMS_SILU, fan_in_normal
from planax.agents.dreamer.optimizers import laprop
from planax.agents.dreamer.rssm import Rssm
from planax.agents.networks.actions import action_space

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    ("cell", "latent", "style"),
    [
        (cells.BlockGru, latents.CategoricalLatent(3, 4, 0.01), RMS_SILU),
        (cells.NormalisedGru, latents.CategoricalLatent(3, 4, 0.0), PLAIN_ELU),
        (cells.Gru, latents.GaussianLatent(5), PLAIN_ELU),
    ],
)
def test_deferred_weight_gradients_equal_a_plain_scans(cell, latent, style):
    rssm, random = Rssm(cell(16, 8, style), latent, 8, 1, style, jnp.float32), np.random.default_rng(0)
    embedding, action = (random.normal(size=(7, 2, size)).astype(np.float32) for size in (6, 3))
    is_first = random.random((7, 2)) < 0.2

    def plain(module, method, params, carry, xs, dtype):
        return jax.lax.scan(lambda *step: module.apply({"params": params}, *step, method=method), carry, xs)[1]

    def loss(params, embedding, start, scan):
        evidence = rssm.bind({"params": params}).evidence(embedding, action, is_first, latent.noise(KEY, (7, 2)))
        stacked = scan(rssm, Rssm.observe_step, params, start, evidence, jnp.float32)
        return sum(jnp.sin(leaf + 1).sum() for leaf in jax.tree.leaves(stacked))

    @jax.jit
    def both():
        params = rssm.init(KEY, embedding[0], action[0])["params"]
        inputs = params, embedding, jax.tree.map(lambda x: x + 0.3, rssm.zero_state(2))
        return [jax.tree.leaves(jax.value_and_grad(loss, (0, 1, 2))(*inputs, scan)) for scan in (deferring_scan, plain)]

    for got, expected in zip(*both(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-3, atol=1e-4)


def test_laprop_clips_whole_tensors_normalises_and_then_takes_momentum():
    optimizer, weight = laprop(0.1, warmup=2), np.array([[3.0, 0.0], [0.0, 4.0]], np.float32)
    state, second, momentum = optimizer.init(weight), 0, 0
    for time, scale in enumerate([0.1, 50, 0.01, 1], start=1):
        gradient = scale * np.array([[1, -2], [time, 1]], np.float32)
        change, state = optimizer.update(gradient, state, weight)
        gradient = gradient / max(1, np.linalg.norm(gradient) / (0.3 * 5))
        second = 0.999 * second + 0.001 * gradient**2
        momentum = 0.9 * momentum + 0.1 * gradient / np.sqrt(second / (1 - 0.999**time))
        np.testing.assert_allclose(change, -0.1 * min(1, (time - 1) / 2) * momentum / (1 - 0.9**time), rtol=1e-3)


def test_kernels_start_with_unit_variance_over_the_whole_fan_in():
    kernel = fan_in_normal(KEY, (8, 50, 200))
    assert kernel.std() == pytest.approx(1 / 20, rel=0.02) and jnp.abs(kernel).max() <= 2 * 1.1368 / 20


def test_two_hot_starts_at_zero_and_is_exact_in_raw_space():
    assert outputs.TwoHot(jnp.zeros(255)).mean() == 0
    targets = jnp.array([-3e5, -0.07, 0, 1.5, 1e12])
    logits = jnp.zeros((5, 255))
    weights = 1 / 255 - jax.grad(lambda logits: outputs.TwoHot(logits).loss(targets).sum())(logits)
    weights = np.where(weights > 1e-6, weights, 0)
    assert np.count_nonzero(weights, axis=1).tolist() == [2, 2, 1, 2, 1]
    np.testing.assert_allclose(weights @ outputs.BINS, [-3e5, -0.07, 0, 1.5, np.expm1(20)], rtol=1e-4)


def test_the_slow_critic_trails_and_the_target_critic_jumps():
    assert SlowRegulariser(0.02).follow(1.0, 0.0, 1) == pytest.approx(0.02)
    assert [TargetCritic(3).follow(1.0, 0.0, jnp.int32(updates)) for updates in (2, 3, 4)] == [0, 1, 0]


def test_categorical_samples_follow_the_mixed_distribution_and_survive_replay():
    latent = latents.CategoricalLatent(1, 4, unimix=0.2)
    sample = latent.sample(jnp.tile(jnp.array([30.0, 0, 0, 0]), (20_000, 1)), latent.noise(KEY, (20_000,)))
    np.testing.assert_allclose(sample.mean(0), [0.85, 0.05, 0.05, 0.05], atol=0.01)
    np.testing.assert_array_equal(latent.unpack(latent.pack(sample)), sample)


def test_the_gaussian_kl_its_two_sides_and_its_floors():
    latent, posterior, prior = latents.GaussianLatent(1), jnp.array([[2.0, 0], [0, 0]]), jnp.zeros((2, 2))
    kl = 2**2 / (2 * (np.log(2) + 0.1) ** 2)
    np.testing.assert_allclose(latent.kl(posterior, prior), [kl, 0], rtol=1e-5)
    for floor, expected in (latents.FloorEachStep(1), (kl + 1) / 2), (latents.FloorOnAverage(1), kl / 2):
        assert latents.kl_losses(latent, floor, posterior, prior)["dynamics"].mean() == pytest.approx(expected)
    sides = jax.jacobian(lambda *stats: latents.kl_losses(latent, jnp.sum, *stats), (0, 1))(posterior, prior)
    assert {name: [bool(side.any()) for side in pair] for name, pair in sides.items()} == {
        "dynamics": [False, True],
        "representation": [True, False],
    }


def test_the_truncated_normal_is_scipys():
    policy = policies.TruncatedNormal(jnp.array([0.8, -1.0]))
    mean, std = float(policy.mean[0]), float(policy.std[0])
    exact = scipy.stats.truncnorm((-1 - mean) / std, (1 - mean) / std, mean, std)
    samples = policy.sample(policy.noise(KEY, (20_000, 1)))
    assert scipy.stats.kstest(samples[:, 0], exact.cdf).statistic < 0.015
    np.testing.assert_allclose(policy.log_prob(samples[:5]), exact.logpdf(samples[:5, 0]), atol=1e-4)
    np.testing.assert_allclose(policy.entropy(), exact.entropy(), atol=1e-4)


def test_the_tanh_normal_starts_wide_and_its_density_integrates_to_one():
    assert policies.TanhNormal(jnp.zeros(2)).std == pytest.approx(5, abs=1e-3)
    grid = jnp.linspace(-1, 1, 4001)[1:-1, None]
    assert jnp.exp(policies.TanhNormal(jnp.array([0.3, -5.5])).log_prob(grid)).sum() / 2000 == pytest.approx(
        1, abs=1e-3
    )


def test_continuous_actions_are_scaled_to_each_dimensions_bounds_and_clipped():
    actions = action_space(specs.BoundedArray((2,), np.float32, [-1, 0], [1.1, 4]))
    played = actions.decode(jnp.array([[-3.0, 0.5], [1.0, -1.0]]))
    np.testing.assert_allclose(played, [[-1, 3], [1.1, 0]], rtol=1e-6)
    np.testing.assert_allclose(actions.encode(played), [[-1, 0.5], [1, -1]], rtol=1e-6)


@pytest.mark.parametrize(("updates", "mode", "plans"), [(0, "train", False), (1, "train", True), (0, "eval", True)])
def test_a_plan_is_made_only_if_it_is_played(updates, mode, plans):
    actions, made = action_space(specs.BoundedArray((2,), np.float32, -1, 1)), []

    def choose(key, greedy):
        jax.debug.callback(lambda: made.append(greedy))
        return jax.random.uniform(key, (3, 2))

    def of_two_seeds(part):
        act = jax.vmap(lambda key, updates: part(actions, 0.3)(key, choose, None, updates, mode))
        return jax.block_until_ready(act(jax.random.split(KEY), jnp.full(2, updates)))

    played = of_two_seeds(NoisyPlans)
    jax.effects_barrier()
    assert bool(made) == plans
    np.testing.assert_allclose(played, of_two_seeds(Noisy), atol=1e-6)
