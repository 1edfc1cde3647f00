import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from helpers.muzero import KEY, SMALL, VECTOR, random_batch, shaken
from planax.agents.muzero import recipes
from planax.agents.muzero.losses import Loss
from planax.agents.muzero.model import LearnedModel
from planax.agents.muzero.network import Network, cast_for_search
from planax.agents.muzero.settings import GumbelSettings, MuZeroSettings, ReanalyzeSettings
from planax.agents.muzero.support import Outcome
from planax.agents.muzero.targets import Targets
from planax.envs import Specs, UsageError, make


class Scale(nn.Module):
    @nn.compact
    def __call__(self, state, action=None):
        return state * self.param("factor", nn.initializers.ones, ())


def test_the_gradient_is_halved_at_each_later_step_and_the_values_are_not():
    model = LearnedModel(Network(Scale(), Scale(), Scale(), Scale(), Scale()), None, Outcome(), 1.0, 1)
    params = model.network.init(KEY, jnp.ones((1, 1)), None)["params"]

    targets = Targets(jnp.zeros((1, 3), int), jnp.zeros((1, 3)), None, None, None, None)

    def values(root):
        return model.unroll(params, KEY, root[:, None], targets).value[0, :, 0]

    assert values(jnp.full((1, 1), 3.0)).tolist() == [3, 3, 3, 3]
    assert jax.jacrev(values)(jnp.ones((1, 1))).ravel().tolist() == [1, 1, 0.5, 0.25]


def test_the_loss_weighs_the_root_one_and_later_steps_one_over_k():
    agent = recipes.muzero(VECTOR, MuZeroSettings(**SMALL))
    stack = agent._stacks(random_batch(agent, 2).steps, jnp.zeros((2, 1), int))
    known, playing = jnp.array([[1, 1, 1], [1, 1, 0]], bool), jnp.array([[1, 1, 1], [1, 0, 0]], bool)
    targets = Targets(
        jnp.zeros((2, 2), int), jnp.ones((2, 2)), jnp.ones((2, 3)), jnp.ones((2, 3, 3)) / 3, known, playing
    )
    loss, (metrics, _) = jax.jit(
        lambda key: Loss(0.25)(agent.init(key).params, agent.model, key, stack, targets, jnp.array([1.0, 3.0]))
    )(KEY)
    # New heads are uniform, so each term is the logarithm of its number of classes.
    policy, value, reward = (np.log(3) * (2 + 3) / 2, np.log(11) * (2 + 3 * 1.5) / 2, np.log(11) * (1 + 3 * 0.5) / 2)
    got = [metrics[f"loss/{name}"] for name in ("policy", "value", "reward")]
    np.testing.assert_allclose([*got, loss], [policy, value, reward, policy + 0.25 * value + reward], rtol=1e-5)


def test_temperature_follows_the_update_count():
    search = recipes.muzero(VECTOR).search
    assert [search.temperature(updates) for updates in (0, 499_999, 500_000, 750_000)] == [1, 1, 0.5, 0.25]


def test_muzero_bootstraps_from_search_values_and_ranks_by_their_error():
    agent = recipes.muzero(VECTOR, MuZeroSettings(**SMALL, discount=0.5))
    state, batch = shaken(agent), random_batch(agent)
    labelled = jax.jit(agent.relabel)(state, KEY, batch)
    _, info = jax.jit(agent.learn)(state, KEY, labelled)
    assert (labelled.labels.values == 1 + 0.5 + 7 / 4).all() and info.extras is None
    assert (info.priorities == 3.75).all() and (agent.sampling.sampler.initial(batch.steps) == 3.75).all()


def test_reanalyze_searches_its_share_again_and_bootstraps_from_the_target_network():
    settings = ReanalyzeSettings(**SMALL, reanalyze=0.5, discount=0.5, history=2, target_period=2, dirichlet_fraction=0)
    agent = recipes.muzero_reanalyze(VECTOR, settings)
    state, batch = shaken(agent), random_batch(agent)
    labelled = jax.jit(agent.relabel)(state, KEY, batch)
    np.testing.assert_allclose(labelled.labels.values, 1.5, atol=1e-3)  # the target network still says 0

    learn = jax.jit(agent.learn)
    once, info = learn(state, KEY, labelled)
    assert info.refreshed.tolist() == (info.extras.value != 7).tolist() == [[True] * 3] * 2 + [[False] * 3] * 2
    act, memory = jax.jit(agent.act, static_argnums=4), agent.init_memory(jnp.arange(4))
    for time in range(4):
        timestep = jax.tree.map(lambda x, time=time: x[:, time], batch.steps.timestep)
        _, memory, extras = act(agent.acting_params(state), KEY, memory, timestep, "train")
    np.testing.assert_allclose(info.extras.value[:2, 2], extras.value[:2], atol=1e-3)

    twice, _ = learn(once, KEY, labelled)
    np.testing.assert_equal(jax.device_get(once.target_params), jax.device_get(state.target_params))
    np.testing.assert_equal(jax.device_get(twice.target_params), jax.device_get(twice.params))


@pytest.mark.parametrize(
    ("observation", "actions", "state_shape"),
    [
        (specs.Array((96, 96, 3), np.uint8), 6, (6, 6, 8)),
        (specs.Array((84, 84, 1), np.uint8), 6, (6, 6, 8)),
        ({"board": specs.Array((8, 8, 5), bool), "clock": specs.Array((), np.float32)}, 300, (8, 8, 8)),
        ({"cell": specs.DiscreteArray(4), "grid": specs.Array((2, 5), np.float32)}, 20, (8,)),
    ],
)
def test_bfloat16_networks_keep_parameters_and_statistics_in_float32(observation, actions, state_shape):
    settings = GumbelSettings(
        **SMALL, precision="bfloat16", history=2, action_history=2, reanalyze=0.5, optimizer="sgd"
    )
    agent = recipes.gumbel_muzero(Specs(observation, specs.DiscreteArray(actions)), settings)

    def update(batch):
        state = agent.init(KEY)
        stack = jax.tree.map(lambda x: x[:, 0], agent._stacks(batch.steps, jnp.zeros((4, 1), int)))
        root = agent.model.root(state.params, KEY, stack, None)
        state, info = agent.learn(state, KEY, agent.relabel(state, KEY, batch))
        return root.embedding[0], (state.params, info.metrics, info.extras.policy, info.extras.value)

    embedding, precise = jax.eval_shape(update, random_batch(agent))
    assert (embedding.shape[1:], embedding.dtype) == (state_shape, jnp.bfloat16)
    assert {leaf.dtype for leaf in jax.tree.leaves(precise)} == {np.dtype(np.float32)}


@pytest.mark.parametrize(
    ("described", "settings", "message"),
    [
        (dataclasses.replace(VECTOR, action=specs.BoundedArray((1,), np.float32, -1, 1)), {}, "discrete actions"),
        (dataclasses.replace(VECTOR, turns_alternate=False), {}, "move in turn"),
        (VECTOR, {"network": "conv"}, "needs images"),
    ],
)
def test_refuses_what_it_cannot_model(described, settings, message):
    with pytest.raises(UsageError, match=message):
        recipes.muzero(described, MuZeroSettings(**settings))


def test_search_casts_the_weights_of_built_in_layers_and_none_beside_a_users_own():
    class Own(nn.Module):
        pass

    settings = MuZeroSettings(precision="bfloat16")
    agent = recipes.muzero(Specs.of(make("cartpole")), settings)
    params, network = jax.eval_shape(agent.init, jax.random.key(0)).params, agent.model.network

    def types(network):
        cast = jax.eval_shape(lambda params: cast_for_search(network, params), params)
        return {(path[-1].key, x.dtype.name) for path, x in jax.tree.leaves_with_path(cast) if path[-1].key != "bias"}

    assert types(network) == {("kernel", "bfloat16"), ("scale", "float32")}
    assert types(network.clone(dynamics=Own())) == {("kernel", "float32"), ("scale", "float32")}
