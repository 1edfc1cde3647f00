"""Tabular models for search tests. The tables are the parameters, so one compilation serves many."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np

STATES = 40


def random_tables(seed, num_actions, discount=0.9):
    random = np.random.default_rng(seed)
    return {
        "next": random.integers(STATES, size=(STATES, num_actions)),
        "reward": random.normal(size=(STATES, num_actions)).astype(np.float32),
        "discount": (discount * (random.random((STATES, num_actions)) > 0.05)).astype(np.float32),
        "logits": random.normal(size=(STATES, num_actions)).astype(np.float32) * random.uniform(0.3, 3),
        "value": random.normal(size=STATES).astype(np.float32),
    }


def exact_qvalues(tables):
    values = np.zeros(STATES)
    for _ in range(500):
        qvalues = tables["reward"] + tables["discount"] * values[tables["next"]]
        values = qvalues.max(1)
    return qvalues


def root_of(tables, states):
    """The embedding is a pytree of mixed types, one of them a key."""
    keys = jax.random.split(jax.random.key(0), len(states))
    embedding = {"state": states, "trail": (jnp.zeros((len(states), 2, 3), jnp.bfloat16), None), "key": keys}
    return mctx.RootFnOutput(prior_logits=tables["logits"][states], value=tables["value"][states], embedding=embedding)


def recurrent_fn(tables, key, action, embedding):
    edge = embedding["state"], action
    following = tables["next"].at[edge].get(mode="fill", fill_value=-STATES - 1, wrap_negative_indices=False)
    step = mctx.RecurrentFnOutput(
        reward=tables["reward"][edge] + tables.get("noise", 0) * jax.random.normal(key, action.shape),
        discount=tables["discount"][edge],
        prior_logits=tables["logits"][following],
        value=tables["value"].at[following].get(mode="fill"),  # NaN after an action out of range
    )
    return step, embedding | {"state": following, "trail": (embedding["trail"][0] + 1, None)}
