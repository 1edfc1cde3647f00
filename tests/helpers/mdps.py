"""Exact answers in float64 NumPy, which share no code with the solvers."""

import numpy as np


def dense(mdp):
    probabilities = np.asarray(mdp.probabilities, float)
    if mdp.next_states is None:
        return probabilities
    transitions = np.zeros((mdp.num_states, mdp.num_actions, mdp.num_states))
    states, actions, _ = np.indices(probabilities.shape)
    np.add.at(transitions, (states, actions, np.asarray(mdp.next_states)), probabilities)
    return transitions


def policy_values(mdp, policy, discount):
    weights = np.eye(mdp.num_actions)[np.asarray(policy)] if np.ndim(policy) == 1 else policy
    chain = np.einsum("sa,sat->st", weights, dense(mdp))
    return np.linalg.solve(np.eye(mdp.num_states) - discount * chain, (weights * np.asarray(mdp.rewards)).sum(-1))


def optimal_values(mdp, discount):
    transitions, values = dense(mdp), np.zeros(mdp.num_states)
    for _ in range(30):
        q = np.where(mdp.available, mdp.rewards + discount * transitions @ values, -np.inf)
        values = policy_values(mdp, q.argmax(-1), discount)
    return values
