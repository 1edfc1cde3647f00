"""Experience for the classical learners, made in NumPy so that nothing is compiled for it."""

import jax
import numpy as np

from planax.agents.classical.transitions import Transition


def sampled(mdp, count, seed=0, behaviour=None):
    """Transitions from live states drawn uniformly. The reward is each pair's mean."""
    random = np.random.default_rng(seed)
    states = random.choice(np.flatnonzero(~mdp.terminal), count)
    actions = random.choice(mdp.num_actions, count, p=behaviour)
    following = (mdp.dense()[states, actions].cumsum(-1) < random.random((count, 1))).sum(-1)
    return as_transitions(states, actions, mdp.rewards[states, actions], ~mdp.terminal[following], following)


def as_transitions(states, actions, rewards, discounts, following, weights=None):
    weights = np.ones(len(states)) if weights is None else weights
    kinds = np.int32, np.int32, np.float32, np.float32, np.int32, np.float32
    return Transition(*map(np.asarray, (states, actions, rewards, discounts, following, weights), kinds))


def logged(agent, steps):
    """The agent's state after these transitions, and its metrics for each."""

    def run(steps):
        keys = jax.random.split(jax.random.key(0, impl="philox4x32"), len(steps.weight))
        return jax.lax.scan(lambda state, one: agent.update(state, *one), agent.init(keys[0]), (keys, steps))

    return jax.device_get(jax.jit(run)(steps))


def learned(agent, steps):
    """The same, with only the losses."""
    state, metrics = logged(agent, steps)
    return state, metrics["loss"]


def optimal_q(transitions, rewards, discount, available=True):
    q = np.zeros(np.shape(rewards))
    for _ in range(400):
        q = rewards + discount * transitions @ np.where(available, q, -np.inf).max(-1)
    return q
