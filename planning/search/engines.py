"""Choosing and running a search engine."""

import dataclasses
import functools
import typing
from typing import Any, Literal

import jax
import jax.numpy as jnp
import mctx

from . import loop_free
from .loop_free import Problem

Engine = Literal["auto", "mctx", "loop_free"]


def check(problem: Problem, engine: Engine) -> None:
    if engine not in typing.get_args(Engine):
        raise ValueError(f"engine must be one of {', '.join(typing.get_args(Engine))}, not {engine!r}")
    if problem.num_simulations < 0:
        raise ValueError(f"num_simulations must not be negative, not {problem.num_simulations}")
    if isinstance(problem.max_depth, int) and problem.max_depth < 1:
        raise ValueError(f"max_depth must be at least 1, not {problem.max_depth}")


def run(problem: Problem, engine: Engine) -> Any:
    """Searches one leaf at a time, and returns the `mctx.Tree`."""
    if engine == "loop_free" or (engine == "auto" and _loop_free_is_faster(problem)):
        return loop_free.search(problem)
    return mctx.search(
        problem.params,
        problem.key,
        root=problem.root,
        recurrent_fn=problem.recurrent_fn,
        root_action_selection_fn=problem.rules.root or functools.partial(problem.rules.interior, depth=0),
        interior_action_selection_fn=problem.rules.interior,
        num_simulations=problem.num_simulations,
        max_depth=problem.max_depth,
        invalid_actions=problem.invalid_actions,
        extra_data=problem.extra_data,
        loop_fn=problem.loop_fn,
    )


def _loop_free_is_faster(problem: Problem) -> bool:
    if isinstance(problem.max_depth, jax.Array):
        return False
    if jax.default_backend() != "cpu":
        return True
    # A CPU loops cheaply, so mctx loses only in deep trees. Gumbel's root rule keeps them shallow.
    deep = problem.num_simulations >= 16 and (problem.max_depth is None or problem.max_depth >= 8)
    return deep and problem.rules.root is None


def in_float32(output: Any) -> Any:
    """A root or recurrent output with its statistics in float32 at least: bfloat16 rounds 0.999 to 1."""
    names = [field.name for field in dataclasses.fields(output) if field.name != "embedding"]
    arrays = {name: jnp.asarray(getattr(output, name)) for name in names}
    return output.replace(**jax.tree.map(lambda x: x.astype(jnp.promote_types(x.dtype, jnp.float32)), arrays))
