"""The parts of MuZero's relatives: each reduces to a simpler one, or matches a case worked by hand."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import TimeStep, specs

from helpers.muzero import KEY, SMALL, VECTOR, random_batch, shaken
from planax.agents.muzero import recipes, settings
from planax.agents.muzero.augmentation import shift_and_dim
from planax.agents.muzero.policies import Binned, SquashedNormal
from planax.agents.muzero.returns import Lookahead, NStep, SearchWhenOld, ShorterWithAge, TdLambda
from planax.agents.muzero.rewards import ValuePrefix
from planax.agents.muzero.succession import Gated
from planax.agents.muzero.targets import Extras
from planax.agents.muzero.true_model import as_stack
from planax.agents.networks.actions import action_space
from planax.agents.protocols import Steps
from planax.agents.replay.history import Stack
from planax.envs import FIRST, LAST, MID, Specs, make


def returns_of(part, last=None, updates=0):
    """For steps 0 and 1, with n = 3 and γ = 1/2. Step t has reward 2ᵗ and value 100 (t + 1), and was acted at 0."""
    times = jnp.arange(5)
    timestep = TimeStep(
        jnp.where(times == last, LAST, MID) if last else jnp.full(5, MID), 2.0**times, jnp.ones(5), None
    )
    windows = jax.tree.map(
        lambda x: x[None], Steps(timestep, times, Extras(None, 100.0 * (times + 1), 0 * times, 0 * times))
    )
    return part(Lookahead(windows, 2, 3, 0.5, lambda at: 100.0 * (at + 1), updates))[0].tolist()


def test_returns_worked_by_hand():
    one, two, three = [2 + 100, 4 + 150], [4 + 75, 8 + 100], [6 + 50, 12 + 62.5]
    assert returns_of(NStep()) == returns_of(TdLambda(1.0)) == three and returns_of(TdLambda(0.0)) == one
    assert returns_of(TdLambda(0.5)) == (np.array([one, two, three]).T @ [0.5, 0.25, 0.25]).tolist()
    assert returns_of(TdLambda(0.5), last=2) == [(one[0] + two[0]) / 2, one[1]]  # a time limit
    assert [returns_of(ShorterWithAge(10), updates=age) for age in (9, 10, 20, 99)] == [three, two, one, one]
    assert returns_of(SearchWhenOld(50, 10), updates=49) == returns_of(SearchWhenOld(5, 60), updates=60) == three
    assert returns_of(SearchWhenOld(50, 10), updates=50) == [100, 200]


def test_a_value_prefix_sums_within_its_horizon_and_search_takes_it_apart_again():
    rewards = jnp.array([[1.0, 2, 4, 8, 16]])
    assert ValuePrefix(4, 1).targets(rewards).tolist() == rewards.tolist()
    prefix, state = ValuePrefix(4, 2), jnp.ones((1, 3))
    assert prefix.targets(rewards).tolist() == [[1, 3, 4, 12, 16]]
    memory, settled, outputs = prefix.start(state), [], []
    bound = prefix.bind(prefix.init(KEY, memory, state))
    for total in prefix.targets(rewards).T:
        memory, output = bound(memory, state)
        memory, reward = prefix.settle(memory, total)
        settled.append(reward.item())
        outputs.append(output.tolist())
    assert settled == [1, 2, 4, 8, 16] and outputs[0] == outputs[2] != outputs[1] == outputs[3]


def test_one_chance_outcome_gives_plain_muzeros_losses_and_targets():
    class Nothing(nn.Module):
        def __call__(self, afterstate, code):
            return afterstate

    agent = recipes.stochastic_muzero(VECTOR, settings.StochasticSettings(**SMALL, codes=1, trace_decay=1.0))
    network = agent.model.network.clone(chance_dynamics=Nothing())
    agent = dataclasses.replace(agent, model=dataclasses.replace(agent.model, network=network))
    state, batch = shaken(agent), random_batch(agent)

    def update(agent):
        labelled = agent.relabel(state, KEY, batch)
        return labelled.labels.values, agent.learn(state, KEY, labelled)[1].metrics

    plain = recipes.muzero(VECTOR, settings.MuZeroSettings(**SMALL))
    (values, metrics), (plain_values, plain_metrics) = jax.jit(lambda: (update(agent), update(plain)))()
    np.testing.assert_allclose(values, plain_values, rtol=1e-6)
    for name in "loss/policy", "loss/value", "loss/reward":
        assert metrics[name] == pytest.approx(float(plain_metrics[name]), rel=1e-5)
    assert metrics["loss/chance"] == metrics["loss/commitment"] == 0 < metrics["loss/afterstate_value"]


def test_consistency_counts_only_real_steps_and_never_moves_its_target():
    agent = recipes.efficientzero(VECTOR, settings.EfficientSettings(**SMALL, projection_width=8, prefix_width=4))
    state, batch = shaken(agent), random_batch(agent, 1)
    timestep = batch.steps.timestep._replace(
        step_type=jnp.array([[MID, LAST, FIRST, MID, MID]]), discount=jnp.zeros((1, 5))
    )

    def loss(observation):
        steps = batch.steps._replace(timestep=timestep._replace(observation=observation))
        labelled = batch._replace(steps=steps, labels=(jnp.zeros((1, 3)), jnp.ones(1, bool)))
        return agent.learn(state, KEY, labelled)[1].metrics["loss/consistency"]

    both, seen = jax.jit(jax.value_and_grad(loss)), timestep.observation
    value, gradient = both(seen)
    assert gradient[0].any(-1).tolist() == [True, False, False, False, False]
    assert both(seen.at[:, 2].mul(-1))[0] == value != both(seen.at[:, 1].mul(-1))[0]


def test_augmentation_moves_a_whole_stack_alike_and_leaves_vectors():
    image = jnp.zeros((8, 2, 3, 20, 20, 1), jnp.uint8).at[..., 10, 10, :].set(200)
    frames = shift_and_dim(KEY, Stack({"image": image, "clock": jnp.ones((8, 2, 3))}, jnp.zeros((8, 2, 0)))).frames
    flat = np.asarray(frames["image"]).reshape(16, 3, 400)
    moves = np.array(np.divmod(flat.argmax(-1), 20)) - 10
    assert (moves == moves[..., :1]).all() and np.abs(moves).max() == 4 and (frames["clock"] == 1).all()
    assert flat.max(-1).min() >= 180 and flat.max() <= 220 and len(np.unique(flat.max(-1))) > 4


@pytest.mark.parametrize("make_policy", [SquashedNormal, lambda actions: Binned(actions, 5)])
def test_a_sampled_policy_draws_what_its_density_says(make_policy):
    policy = make_policy(action_space(specs.BoundedArray((2,), np.float32, [0, -3], [1, 3])))

    @jax.jit
    def draw(outputs):
        samples = policy.proposal(4, 0.0)(KEY, jnp.tile(outputs, (2000, 1)))
        return (
            samples.actions,
            -policy.log_probability(outputs[None], samples.actions[None, :, 0]).mean(),
            policy.entropy(outputs),
        )

    actions, surprise, entropy = draw(jnp.linspace(0.5, -1.5, policy.outputs))
    assert (actions >= np.array([0, -3])).all() and (actions <= np.array([1, 3])).all()
    assert surprise == pytest.approx(float(entropy), abs=0.06)


def test_training_samples_the_opening_and_then_plays_the_most_visited():
    agent = recipes.muzero(VECTOR, settings.MuZeroSettings(**SMALL | {"simulations": 9}, opening_moves=2))
    params, act = agent.acting_params(shaken(agent)), jax.jit(agent.act, static_argnums=4)
    memory, greedy = agent.init_memory(jnp.arange(64)), []
    for step_type in FIRST, MID, MID, LAST, FIRST:
        action, memory, extras = act(
            params, KEY, memory, TimeStep(jnp.full(64, step_type), None, None, jnp.ones((64, 3))), "train"
        )
        greedy.append(bool((extras.policy[np.arange(64), action] == extras.policy.max(-1)).all()))
    assert greedy == [False, False, True, True, False]


def test_a_network_under_symmetries_is_read_back_in_the_boards_own_frame():
    class Echo(nn.Module):
        def __call__(self, stack):
            return stack.frames["board"][..., 0].reshape(-1, 9), stack.frames["board"][:, 0, 0, 0]

    model = recipes.alphago_zero(Specs.of(make("pgx/tic_tac_toe"))).model
    boards = jnp.broadcast_to(jnp.arange(9.0).reshape(3, 3, 1), (64, 3, 3, 1))
    logits, corner = dataclasses.replace(model, network=Echo()).judge({}, KEY, as_stack({"board": boards}))
    assert (logits == jnp.arange(9)).all() and set(corner.ravel().tolist()) == {0, 2, 6, 8}


def test_a_gate_counts_decided_games_and_the_best_network_acts():
    gate = Gated(10, 20, 0.55, 0)
    assert [
        bool(gate.passes(jnp.array([1] * won + [0] * 9 + [-1] * lost)))
        for won, lost in ((12, 8), (11, 9), (0, 1), (0, 0))
    ] == [True, False, False, True]
    assert gate.acting("candidate", "best") == "best"
