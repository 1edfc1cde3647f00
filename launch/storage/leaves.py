"""Pytrees as flat dictionaries of arrays, so that stored data names no Python class."""

from typing import Any

import jax


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def by_name(tree: Any) -> dict[str, Any]:
    """The leaves by their dotted paths. Empty arrays, which orbax refuses, are left out."""
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}


def fill(template: Any, named: Any) -> Any:
    """`template` with the leaves of `by_name` put back."""
    return jax.tree.map_with_path(lambda path, leaf: named[_name(path)] if leaf.size else leaf, template)
