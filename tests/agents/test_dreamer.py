import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import TimeStep, specs

from planax.agents.dreamer import recipes
from planax.agents.dreamer.agent import Noise, dreamer_loss
from planax.agents.dreamer.rssm import State
from planax.agents.dreamer.settings import PlanetSettings, V1Settings, V2Settings, V3Settings
from planax.agents.protocols import Batch, Steps
from planax.envs import FIRST, LAST, MID, Specs, UsageError

KEY = jax.random.key(0)
SHORT = {"batch_size": 2, "batch_length": 5, "horizon": 2}
NARROW = SHORT | {"deter": 8, "stoch": 4, "width": 8, "channels": 2, "continue_weight": 1.0}
RECIPES = {
    "dreamer_v3": V3Settings(**SHORT, size="200k"),
    "dreamer_v2": V2Settings(**NARROW, classes=3, layers=1),
    "dreamer_v1": V1Settings(**NARROW),
    "planet": PlanetSettings(**NARROW, candidates=4, elites=2, iterations=1),
}
VECTOR, IMAGE = specs.Array((3,), np.float32), specs.Array((64, 64, 3), np.uint8)
MIXED = {
    "a": IMAGE,
    "b": IMAGE.replace(shape=(64, 64, 1)),
    "cell": specs.DiscreteArray(4),
    "t": VECTOR.replace(shape=()),
}
DISCRETE, CONTINUOUS = specs.DiscreteArray(3), specs.BoundedArray((2,), np.float32, -2, 2)


def build(name, observation=VECTOR, action=DISCRETE, **changes):
    return getattr(recipes, name)(Specs(observation, action), dataclasses.replace(RECIPES[name], **changes))


def play(agent, state, observation_spec, step_types=(MID,) * 6, discounts=(1.0,) * 6):
    """Two environments' steps under made-up observations."""

    def tick(memory, inputs):
        time, step_type, discount = inputs
        observation = jax.tree.map(lambda spec: jnp.full((2, *spec.shape), 1 + time % 2, spec.dtype), observation_spec)
        timestep = TimeStep(jnp.full(2, step_type), jnp.full(2, time, float), jnp.full(2, discount), observation)
        action, memory, extras = agent.act(agent.acting_params(state), KEY, memory, timestep, "train")
        return memory, Steps(timestep, action, extras)

    inputs = jnp.arange(len(step_types)), jnp.array(step_types), jnp.array(discounts)
    steps = jax.lax.scan(tick, agent.init_memory(jnp.arange(2)), inputs)[1]
    return Batch(jax.tree.map(lambda x: x.swapaxes(0, 1), steps), jnp.ones(2))


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize(("observation", "action"), [(MIXED, DISCRETE), (VECTOR, CONTINUOUS)])
def test_every_recipe_takes_every_space_in_bfloat16(name, observation, action):
    agent = build(name, observation, action, precision="bfloat16")

    def update():
        state = agent.init(KEY)
        batch = play(agent, state, observation)
        return state, batch, *agent.learn(state, KEY, batch), agent.videos(state, KEY, batch)

    before, batch, after, info, videos = jax.eval_shape(update)
    assert before == after and {x.dtype for x in jax.tree.leaves((after.params, info.metrics))} == {np.dtype("float32")}
    assert (batch.steps.action.shape[2:], batch.steps.action.dtype) == (action.shape, action.dtype)
    if name == "dreamer_v3":
        assert [(x.shape, x.dtype) for x in info.extras] == [((2, 5, 256), jnp.bfloat16), ((2, 5, 32), jnp.uint8)]
    expected = {"open_loop/a": (5, 192, 128, 3), "open_loop/b": (5, 192, 128, 1)} if observation is MIXED else {}
    assert {key: video.shape for key, video in videos.items()} == expected


def test_episode_ends_reach_the_losses_as_worked_out_by_hand():
    agent = build("dreamer_v3", discount=0.5, return_lambda=0.5)
    state = jax.jit(agent.init)(KEY)
    batch = play(agent, state, VECTOR, (MID, LAST, FIRST, MID, LAST, FIRST), (1.0, 0.0, 1.0, 1.0, 1.0, 1.0))
    sequence = agent._sequence(batch.steps)
    assert sequence.is_first[:, 0].tolist() == [False, True, False, False, True]
    assert (sequence.reward[:, 0].tolist(), sequence.continues[:, 0].tolist()) == ([1, 2, 3, 4, 5], [0, 1, 1, 1, 1])
    np.testing.assert_array_equal(sequence.action.argmax(-1).T, batch.steps.action[:, :-1])

    class Echo:
        def loss(self, output, returns, slow_value):
            return returns

    behaviour = dataclasses.replace(agent.behaviour, steadier=Echo())
    posterior = State(jnp.zeros((5, 2, 256)), jnp.zeros((5, 2, 64)))
    returns = behaviour._replay_critic_loss(state.params, state.averages, sequence, posterior, jnp.full((5, 2), 100.0))
    # No loss at LAST. The step before the time limit bootstraps in full, and the one before that mixes.
    assert returns[:, 0].tolist() == [0, 3 + 0.5 * (50 + 0.5 * 54), 4 + 50, 0]


@pytest.mark.parametrize("name", ["dreamer_v3", "dreamer_v1"])
def test_nothing_crosses_a_reset_and_each_loss_trains_its_own_module(name):
    agent = build(name, action=CONTINUOUS, free_nats=0.0)
    state = jax.jit(agent.init)(KEY)
    shaken = jax.tree.map(lambda x: np.asarray(x) + np.random.default_rng(0).normal(0, 1e-3, x.shape), state.params)
    steps = play(agent, state, VECTOR, (MID, MID, LAST, FIRST, MID, MID)).steps
    noise = Noise(agent.world.rssm.latent.noise(KEY, (5, 2)), agent.behaviour.noise(KEY, 10))

    @jax.jit
    def states(steps):
        return agent.world.filter(shaken, agent._sequence(steps), noise.posterior).states.deter

    other = states(steps._replace(action=steps.action.at[:, :3].multiply(-1)))
    assert (other != states(steps)).any((1, 2)).tolist() == [True, True, False, False, False]

    def trained_by(loss):
        alone = dataclasses.replace(agent, weights={loss: 1.0})
        gradient = jax.jit(
            lambda p: jax.grad(dreamer_loss, has_aux=True)(p, alone, state.averages, agent._sequence(steps), noise)[0]
        )
        return {module for module, tree in gradient(shaken).items() if any(map(np.any, jax.tree.leaves(tree)))}

    assert (trained_by("actor"), trained_by("critic")) == ({"actor"}, {"critic"})


@pytest.mark.parametrize(
    ("name", "observation", "action", "message"),
    [
        ("dreamer_v3", IMAGE.replace(shape=(84, 84, 1)), DISCRETE, "multiples of 16, not 84×84. Try 80×80"),
        ("dreamer_v2", IMAGE.replace(shape=(96, 96, 1)), DISCRETE, "images of 64×64"),
        ("dreamer_v3", {"a": IMAGE, "b": IMAGE.replace(shape=(32, 32, 3))}, DISCRETE, "one size"),
        ("dreamer_v3", VECTOR, CONTINUOUS.replace(maximum=np.inf), "finite bounds"),
        ("dreamer_v3", VECTOR, specs.BoundedArray((2,), np.int32, 0, 3), "must be discrete, or floats"),
        ("dreamer_v3", {"x": VECTOR, "to_play": DISCRETE}, DISCRETE, "two-player"),
        ("planet", {"x": VECTOR, "legal_actions": VECTOR}, DISCRETE, "legal actions"),
    ],
)
def test_refuses_what_it_cannot_model(name, observation, action, message):
    with pytest.raises(UsageError, match=message):
        build(name, observation, action)
