"""Every built-in agent at a tiny size, and a scripted environment of any spaces for it to act in."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs

from planax.agents.catalog import AGENTS
from planax.agents.protocols import Batch, Steps, acted_in
from planax.agents.replay import Replay
from planax.envs import Specs
from planax.envs.timesteps import restart, start, step_or_reset, transition

SIMULATING = ("alphazero", "alphago_zero", "alphago")
SEARCHING = tuple(name for name, agent in AGENTS.items() if agent.family.startswith("muzero"))
DREAMERS = ("dreamer_v3", "dreamer_v2", "dreamer_v1", "planet")
MODEL_FREE = ("r2d2", "dqn")
CLASSICAL = ("q_learning", "dyna_q", "linear_dyna")
CONTINUOUS_AGENTS = ("sampled_muzero", "stochastic_muzero", "efficientzero_v2", *DREAMERS)

TINY = {"simulations": 4, "width": 8, "head_width": 8, "blocks": 0, "support": 5, "td_steps": 2, "batch_rounds": False}
TINY |= {"codes": 2, "projection_width": 8, "prefix_width": 4, "prefix_horizon": 1, "gate_updates": 9, "gate_games": 2}
TINY |= {"teacher_rollouts": 3, "supervised_updates": 1, "reinforce_updates": 1, "snapshots": 2, "longest_game": 3}
TINY |= {"size": "200k", "batch_length": 4, "horizon": 2, "deter": 8, "stoch": 4, "classes": 3, "layers": 1}
TINY |= {"channels": 2, "continue_weight": 1.0, "candidates": 4, "elites": 2, "iterations": 1}
TINY |= {"sequence": 2, "burn_in": 1, "epsilon_updates": 2, "planning_steps": 2}

VECTOR, NUMBERED = specs.BoundedArray((2,), np.float32, 0, 4), specs.DiscreteArray(5)
DISCRETE, CONTINUOUS = specs.DiscreteArray(4), specs.BoundedArray((2,), np.float32, [-1, 2], [0, 5])
STREAMS, TICKS = 8, 12  # three whole episodes each


def cases(names, quick):
    """Those that are not `quick` take too long to compile for `make test`."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.learning) for name in names]


def build(name, env, **changes):
    """The agent, with those of the tiny settings and of `changes` that it has."""
    default = AGENTS[name].settings
    own = {field: value for field, value in (TINY | changes).items() if field in vars(default)}
    return AGENTS[name](Specs.of(env), dataclasses.replace(default, **own))


class Scripted:
    """Three steps, and then a termination or a time limit. An action out of range is paid NaN.

    If `masked`, one or two actions are legal, and after a termination none.
    """

    def __init__(self, senses=VECTOR, action=DISCRETE, masked=False, players=1):
        self.senses, self.action, self.masked, self.players = senses, action, masked, players

    def observation_spec(self):
        return self._with_rules(self.senses, specs.Array((4,), bool), specs.DiscreteArray(2))

    def action_spec(self):
        return self.action

    def reset(self, key):
        state = jax.random.randint(key, (), 0, 60), jnp.int32(0)
        return state, restart(self._observe(*state, False))

    def step(self, state, key, action):
        luck, time = state[0], state[1] + 1
        terminated, in_range = (
            (time >= 3) & (luck < 30),
            (action >= self.action.minimum) & (action <= self.action.maximum),
        )
        reward = jnp.where(in_range.all(), jnp.sin(luck + time + action.sum()) / 3, jnp.nan)
        return (luck, time), transition(self._observe(luck, time, terminated), reward, terminated, time >= 3)

    def _observe(self, luck, time, terminated):
        def seen(spec):
            return jnp.full(spec.shape, (luck + time) % 5).astype(jax.dtypes.canonicalize_dtype(spec.dtype))

        legal = (jnp.arange(4) == (luck + time) % 4) | (jnp.arange(4) == luck % 3)
        return self._with_rules(jax.tree.map(seen, self.senses), jnp.where(terminated, False, legal), time % 2)

    def _with_rules(self, senses, legal, to_play):
        rules = ({"legal_actions": legal} if self.masked else {}) | ({"to_play": to_play} if self.players == 2 else {})
        return (senses if isinstance(senses, dict) else {"seen": senses}) | rules if rules else senses


def play(agent, env, state, memory, mode):
    """`[STREAMS, TICKS]` steps, and the memory after them."""
    env, keys = acted_in(agent, env), jax.random.split(jax.random.key(0), (TICKS + 1, STREAMS + 1))

    def tick(carry, keys):
        (inner, timestep), memory = carry
        action, memory, extras = agent.act(agent.acting_params(state), keys[0], memory, timestep, mode)
        following = jax.vmap(lambda *one: step_or_reset(env, *one))(inner, timestep, keys[1:], action)
        return (following, memory), Steps(timestep, action, extras)

    (_, memory), steps = jax.lax.scan(tick, (jax.vmap(lambda key: start(env, key))(keys[0, 1:]), memory), keys[1:])
    return jax.tree.map(lambda x: x.swapaxes(0, 1), steps), memory


def replayed(agent, steps):
    """A batch as the loop would give it to the agent."""
    if agent.sampling.is_online:
        return Batch(steps, jnp.ones(STREAMS))
    replay = Replay(agent.sampling, 2 * TICKS)
    return replay.sample(replay.add(replay.init(steps), steps), jax.random.key(0), 32)[0]


def update(agent, state, batch):
    return agent.learn(state, jax.random.key(1), agent.relabel(state, jax.random.key(2), batch))
