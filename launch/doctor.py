"""Checks that this machine can run planax, and says how to mend what it cannot."""

import functools
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp

from ..envs.catalog import make
from ..envs.conformance import check_env
from .loop.mesh import describe, device_mesh
from .runtime import enable_compilation_cache, unusable_gpu
from .storage.folder import versions


def examine() -> bool:
    """Prints a line for each check, and returns whether all passed."""
    checks: dict[str, Callable[[], str]] = {"device": _device, "versions": _versions, "compilation cache": _cache}
    optional = ["dmc_pixels/cartpole_balance"] if importlib.util.find_spec("dm_control") else []
    for name in "cartpole", "atari/pong", "dmc/walker_walk", "pgx/tic_tac_toe", *optional:
        checks[name] = functools.partial(_environment, name)
    healthy = True
    for name, check in checks.items():
        try:
            print(f"ok      {name}: {check()}", flush=True)
        except Exception as error:
            healthy = False
            print(f"FAILED  {name}: {error}", flush=True)
    return healthy


def _device() -> str:
    if warning := unusable_gpu():
        raise RuntimeError(warning)
    jax.block_until_ready(jnp.eye(2) @ jnp.eye(2))
    return describe(device_mesh(None))


def _versions() -> str:
    return ", ".join(f"{name} {version}" for name, version in versions().items())


def _cache() -> str:
    directory = enable_compilation_cache()
    Path(directory).mkdir(parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        raise PermissionError(f"{directory} cannot be written to. Set JAX_COMPILATION_CACHE_DIR.")
    return directory


def _environment(name: str) -> str:
    check_env(make(name), steps=5)
    return "steps and follows the episode convention"
