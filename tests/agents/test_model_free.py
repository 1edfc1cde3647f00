import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from dm_env import TimeStep

from helpers.muzero import KEY, VECTOR
from planax.agents.model_free import recipes
from planax.agents.model_free.exploration import Annealed, PerActor
from planax.agents.model_free.settings import R2D2Settings
from planax.agents.model_free.targets import NStepErrors, double, highest, sequence_priority
from planax.agents.protocols import Steps
from planax.agents.replay import Replay
from planax.envs import FIRST, LAST, MID
from planax.planning.search.qtransforms import IMPOSSIBLE
from planax.planning.search.rollouts import only_legal


@pytest.mark.parametrize(
    ("last", "terminated", "expected"),
    [
        (None, False, [2 + 2 + 75, 4 + 4 + 100, 8 + 8 + 125]),
        (2, True, [2 + 2, 4, 0]),
        (2, False, [2 + 2 + 75, 4 + 150, 0]),
        (1, True, [2, 0, 8 + 8 + 125]),
    ],
)
def test_targets_worked_by_hand(last, terminated, expected):
    """Two-step returns with γ = 1/2. Step t has reward 2ᵗ and value 100 (t + 1)."""
    times, step_type, discount = np.arange(5), np.full(5, MID), np.ones(5, np.float32)
    if last:
        step_type[last : last + 2], discount[last] = (LAST, FIRST), not terminated
    timestep, values = TimeStep(step_type, 2.0**times, discount, None), 100.0 * (times + 1)
    assert NStepErrors(2, 0.5, highest, rlax.IDENTITY_PAIR)(timestep, 0 * values, values).tolist() == expected
    squash = rlax.SIGNED_HYPERBOLIC_PAIR
    rescaled = NStepErrors(2, 0.5, highest, squash)(timestep, 0 * values, squash.apply(values))
    np.testing.assert_allclose(rescaled, squash.apply(jnp.array(expected, float)), rtol=1e-4)


def test_double_q_priorities_and_epsilons():
    online, target = jnp.array([1.0, 2.0]), jnp.array([9.0, 3.0])
    assert (double(online, target), highest(online, target)) == (3, 9)
    assert sequence_priority(jnp.array([1.0, -3.0])) == pytest.approx(0.9 * 3 + 0.1 * 2)
    powers = np.sort(np.log(PerActor(0.4, 7)(jnp.arange(64), 0)) / np.log(0.4))
    np.testing.assert_allclose(powers, np.linspace(1, 8, 64), atol=0.2)
    assert [Annealed(0.1, 100)(jnp.arange(1), n)[0] for n in (0, 50, 999)] == pytest.approx([1, 0.55, 0.1])


@pytest.mark.newest
def test_the_stored_state_and_the_burn_in_give_the_values_that_acting_saw_across_resets():
    agent = recipes.r2d2(VECTOR, R2D2Settings(width=8, history=2, sequence=3, burn_in=2, td_steps=2, batch_size=16))
    step_type = jnp.array([FIRST, MID, MID, MID, MID, LAST, FIRST, MID] * 2)[:, None]
    timesteps = TimeStep(
        step_type, jnp.arange(16.0)[:, None] / 9, jnp.ones((16, 1)), jax.random.normal(KEY, (16, 1, 3))
    )

    @jax.jit
    def act_and_replay():
        def tick(memory, given):
            action, memory, extras = agent.act(agent.acting_params(state), given[0], memory, given[1], "train")
            return memory, Steps(given[1], action, extras)

        state, replay = agent.init(KEY), Replay(agent.sampling, 32)
        steps = jax.lax.scan(tick, agent.init_memory(jnp.arange(1)), (jax.random.split(KEY, 16), timesteps))[1]
        chunk = jax.tree.map(lambda x: x.swapaxes(0, 1), steps)
        batch, _ = replay.sample(replay.add(replay.init(chunk), chunk), KEY, 16)
        priorities = agent.learn(state, KEY, agent.relabel(state, KEY, batch))[1].priorities
        return (
            batch.steps,
            agent.q_values(state.params, batch.steps),
            priorities,
            agent.sampling.sampler.initial(batch.steps),
        )

    steps, values, priorities, initial = act_and_replay()
    np.testing.assert_allclose(values.max(-1), steps.extras.best[:, -5:], atol=1e-5)
    np.testing.assert_allclose(priorities, initial, atol=1e-3)
    assert steps.extras.core.any() and (steps.timestep.step_type[:, -5:] == FIRST).any()


def test_an_empty_mask_at_the_end_leaves_values_finite():
    masks = {"legal_actions": np.array([[True, False], [False, False]])}
    assert only_legal(jnp.ones((2, 2)), masks).min(-1).tolist() == [IMPOSSIBLE, 1]
