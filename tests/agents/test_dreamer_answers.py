"""DreamerV3, in the formulation that trains, gives the numbers of its authors' code."""

import csv
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import specs
from flax.traverse_util import flatten_dict, unflatten_dict

from planax.agents.dreamer.actor_critic import Averages
from planax.agents.dreamer.agent import Noise, dreamer_loss
from planax.agents.dreamer.recipes import dreamer_v3
from planax.agents.dreamer.rssm import State
from planax.agents.dreamer.settings import V3Settings
from planax.agents.dreamer.world_model import Sequence, merge_time, split_time
from planax.envs import Specs

ANSWERS = Path(__file__).parent / "dreamer_answers"

RENAMES = {
    r"^enc/mlp(\d)norm": r"encoder/mlp/norm\1",
    r"^enc/mlp(\d)": r"encoder/mlp/linear\1",
    r"^enc/cnn(\d)norm": r"encoder/cnn/norm\1",
    r"^enc/cnn(\d)": r"encoder/cnn/conv\1",
    r"^dyn/dynin(\d)norm": lambda m: f"rssm/cell/from_{('deter', 'stoch', 'action')[int(m[1])]}/norm0",
    r"^dyn/dynin(\d)": lambda m: f"rssm/cell/from_{('deter', 'stoch', 'action')[int(m[1])]}/linear0",
    r"^dyn/dynhid0norm": "rssm/cell/mix_norm",
    r"^dyn/dynhid0": "rssm/cell/mix",
    r"^dyn/dyngru": "rssm/cell/gates",
    r"^dyn/obs0norm": "rssm/posterior_norm",
    r"^dyn/obs0": "rssm/posterior_in",
    r"^dyn/obslogit": "rssm/posterior_out",
    r"^dyn/prior(\d)norm": r"rssm/prior_in/norm\1",
    r"^dyn/prior(\d)": r"rssm/prior_in/linear\1",
    r"^dyn/priorlogit": "rssm/prior_out",
    r"^dec/mlp": "decoder/mlp",
    r"^dec/vec/vector/pred": "decoder/out0",
    r"^dec/sp0": "decoder/cnn/from_deter",
    r"^dec/sp1norm": "decoder/cnn/from_stoch/norm0",
    r"^dec/sp1": "decoder/cnn/from_stoch/linear0",
    r"^dec/sp2": "decoder/cnn/from_hidden",
    r"^dec/spnorm": "decoder/cnn/norm0",
    r"^dec/conv(\d)norm": lambda m: f"decoder/cnn/norm{3 - int(m[1])}",
    r"^dec/conv(\d)": lambda m: f"decoder/cnn/conv{2 - int(m[1])}",
    r"^dec/imgout": "decoder/cnn/conv3",
    r"/head/.*(?=/)": "/out",
    r"^rew/": "reward/",
    r"^con/": "continue/",
    r"^pol/": "actor/",
    r"^val/": "critic/",
}


def our_name(theirs):
    for pattern, replacement in RENAMES.items():
        theirs = re.sub(pattern, replacement, theirs)
    return theirs


def our_params(answers):
    """The normal actor's two output layers are one here, and the vector decoder reads [h, z] like the heads."""
    parts = {}
    for name in sorted(name for name in answers if name.startswith("param/")):
        parts.setdefault(our_name(name.removeprefix("param/")), []).append(np.atleast_1d(answers[name]))
    params = {name: np.concatenate(arrays, -1).astype(np.float32) for name, arrays in parts.items()}
    if (name := "decoder/mlp/linear0/kernel") in params:
        params[name] = np.roll(params[name], -64, axis=0)
    params = unflatten_dict(params, sep="/")
    percentiles = params.pop("retnorm")
    return params, Averages(params.pop("slowval"), np.concatenate([percentiles[end]["value"] for end in ("lo", "hi")]))


def time_first(array):
    return array.swapaxes(0, 1)


def assert_close(got, expected, tolerance, name):
    error = np.abs(np.reshape(got, np.shape(expected)) - expected).max() / np.abs(expected).max()
    assert error < tolerance, (name, error)


@pytest.mark.parametrize(
    ("file", "backend"), [("state_continuous", "cpu"), ("image_discrete", "cpu"), ("image_discrete", "gpu")]
)
def test_outputs_losses_and_gradients(file, backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)  # picks the formulation, and still runs here
    answers = dict(np.load(ANSWERS / f"{file}.npz"))
    given = {name[6:]: x for name, x in answers.items() if name.startswith("input/")}
    expected = {name[7:]: x for name, x in answers.items() if name.startswith("output/")}
    discrete, key = "image" in given, "image" if "image" in given else "vector"
    action_spec = specs.DiscreteArray(5) if discrete else specs.BoundedArray((3,), np.float32, -1, 1)
    described = Specs({key: specs.Array(given[key].shape[2:], given[key].dtype)}, action_spec)
    agent = dreamer_v3(described, V3Settings(size="200k", precision="float32"))
    world, behaviour, (params, averages) = agent.world, agent.behaviour, our_params(answers)
    shapes = jax.tree.map(np.shape, jax.eval_shape(agent.init, jax.random.key(0)).params)
    assert shapes == jax.tree.map(np.shape, params)

    sequence = Sequence(
        {key: time_first(given[key])},
        agent.actions.encode(time_first(given["previous_action"])),
        *(time_first(given[name]) for name in ("reward", "is_first", "is_last")),
        1.0 - time_first(given["is_terminal"]),
        State(given["deter"], given["stoch"].reshape(2, -1).astype(np.float32)),
    )
    dreamed = {name[9:]: time_first(x) for name, x in expected.items() if name.startswith("imagined/")}
    actions = agent.actions.encode(dreamed["action"][:-1])
    if discrete:
        action_noise = 1e3 * actions
    else:
        features = np.concatenate([dreamed["deter"], dreamed["stoch"].reshape(16, 12, -1)], -1)[:-1]
        policy = behaviour.actor.apply({"params": params["actor"]}, features)
        action_noise = (actions - policy.mean) / policy.std
    noise = Noise(1e3 * time_first(expected["posterior/stoch"]), (1e3 * dreamed["stoch"][1:], action_noise))

    @jax.jit
    def compute(params):
        filtered = world.filter(params, sequence, noise.posterior)
        losses, after, _ = behaviour.losses(params, averages, sequence, filtered.states, noise.behaviour)
        imagined = behaviour.imagine(params, averages, merge_time(filtered.states), noise.behaviour)
        losses |= world.losses(params, sequence, filtered)
        (total, _), gradients = jax.value_and_grad(dreamer_loss, has_aux=True)(params, agent, averages, sequence, noise)
        over_time = {
            "embedding": filtered.embedding,
            "posterior/deter": filtered.states.deter,
            "posterior/stoch": filtered.states.stoch,
            "posterior/logit": filtered.posterior,
            "prior/logit": world.prior(params, filtered.states),
            f"loss/{key}": losses[f"reconstruction/{key}"],
            "loss/rew": losses["reward"],
            "loss/con": losses["continue"],
            "loss/dyn": losses["dynamics"],
            "loss/rep": losses["representation"],
            "loss/repval": losses["replay_critic"],
            "loss/policy": split_time(losses["actor"].mean(0), 6),
            "loss/value": split_time(losses["critic"].mean(0), 6),
        }
        scalars = {
            "loss/total": total,
            "retnorm/lo/value": after.percentiles[0],
            "retnorm/hi/value": after.percentiles[1],
        }
        return over_time, scalars, imagined, gradients

    over_time, scalars, imagined, gradients = jax.device_get(compute(params))
    ours = dict(
        zip(
            ("deter", "stoch", "action", "reward", "continue", "value", "return"),
            jax.tree.leaves(imagined),
            strict=True,
        )
    )
    assert set(expected) == {*over_time, *scalars, *(f"imagined/{name}" for name in ours)}
    for name, got in over_time.items():
        assert_close(got, time_first(expected[name]), 1e-4, name)
    for name, got in scalars.items():
        assert_close(got, expected[name], 1e-4, name)
    for name, got in ours.items():
        assert_close(got, actions if name == "action" else dreamed[name], 1e-4, name)

    gradients, weights = flatten_dict(gradients, sep="/"), flatten_dict(params, sep="/")
    checked = set()
    for name in (name for name in answers if name.startswith("grad/")):
        checked.add(mine := our_name(name.removeprefix("grad/")))
        half = slice(3) if "/mean/" in name else slice(3, None) if "/stddev/" in name else slice(None)
        gradient, weight = gradients[mine][..., half], weights[mine][..., half]
        assert_close([np.linalg.norm(gradient), np.sum(gradient * weight)], answers[name], 1e-3, name)
    assert checked == set(gradients)


@pytest.mark.parametrize(
    "row",
    list(csv.DictReader((ANSWERS / "parameter_counts.csv").read_text().splitlines())),
    ids=lambda row: row["total"],
)
def test_parameter_counts(row):
    observation = {"vector": specs.Array((int(row["vector_dims"]),), np.float32)} if row["vector_dims"] != "0" else {}
    if row["image"]:
        observation["image"] = specs.Array(tuple(map(int, row["image"].split("x"))), np.uint8)
    actions = int(row["actions"])
    discrete = row["action_type"] == "discrete"
    action = specs.DiscreteArray(actions) if discrete else specs.BoundedArray((actions,), np.float32, -1, 1)
    agent = dreamer_v3(Specs(observation, action), V3Settings(size=row["size"]))
    params = jax.eval_shape(agent.init, jax.random.key(0)).params
    counts = {name: sum(leaf.size for leaf in jax.tree.leaves(module)) for name, module in params.items()}
    assert counts | {"total": sum(counts.values())} == {name: int(row[name]) for name in list(row)[5:]}
    assert {leaf.dtype for leaf in jax.tree.leaves(params)} == {jnp.dtype("float32")}
