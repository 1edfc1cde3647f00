"""A scan whose weight gradients are taken after it.

Plain differentiation adds a small outer product to each kernel's gradient at every step. Here the scan keeps
each layer's inputs and the cotangents of its outputs, and one large product per layer follows.
"""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from ..networks.precision import cast_weights

_INPUTS, _OFFSETS = "layer_inputs", "layer_offsets"


def tap(layer: nn.Module, x: jax.Array, y: jax.Array, biased: bool) -> jax.Array:
    """Marks y as x times the first rows of the layer's `kernel`, plus its `bias` if `biased`.

    A scan step may call each layer once. Outside `deferring_scan` this returns y and does nothing else.
    """
    name = "biased" if biased else "unbiased"
    if layer.is_mutable_collection(_INPUTS) and not layer.is_initializing():
        layer.put_variable(_INPUTS, name, (x, y))
    return y + layer.get_variable(_OFFSETS, name) if layer.has_variable(_OFFSETS, name) else y


def deferring_scan(module: nn.Module, method: Callable[..., Any], params: Any, carry: Any, xs: Any, dtype: Any) -> Any:
    """`lax.scan` of `method(module, carry, x)`, with the same results and gradients. Returns only the stack."""
    length = len(jax.tree.leaves(xs)[0])
    unroll = 1 if jax.default_backend() == "cpu" else 8  # fewer loop trips, for an accelerator's launch costs

    def step(variables: Any, carry: Any, x: Any) -> tuple[Any, Any]:
        (carry, y), tapped = module.apply(variables, carry, x, method=method, mutable=_INPUTS)
        return carry, (y, flatten_dict(tapped[_INPUTS]))

    def scan(weights: Any, carry: Any, xs: Any, offsets: Any) -> tuple[Any, Any]:
        def body(carry: Any, inputs: Any) -> tuple[Any, Any]:
            carry, (y, taps) = step({"params": weights, _OFFSETS: unflatten_dict(inputs[1])}, carry, inputs[0])
            return carry, (y, {path: x for path, (x, _) in taps.items()})

        return jax.lax.scan(body, carry, (xs, offsets), unroll=unroll)[1]

    @jax.custom_vjp
    def run(params: Any, carry: Any, xs: Any) -> Any:
        return scan(cast_weights(params, dtype), carry, xs, {})[0]

    def forward(params: Any, carry: Any, xs: Any) -> tuple[Any, Any]:
        weights = flatten_dict(cast_weights(params, dtype))
        taps = jax.eval_shape(step, {"params": params}, carry, jax.tree.map(lambda x: x[0], xs))[1][1]
        # The cotangent of a zero added to a layer's output is the cotangent of that output.
        zeros = {path: jnp.zeros((length, *y.shape), y.dtype) for path, (_, y) in taps.items()}
        layers = {path[:-1] for path in taps}
        others = {path: weight for path, weight in weights.items() if path[:-1] not in layers}

        def of_others(others: Any, *rest: Any) -> Any:
            return scan(unflatten_dict(weights | others), *rest)

        ys, pull_back, inputs = jax.vjp(of_others, others, carry, xs, zeros, has_aux=True)
        return ys, (pull_back, inputs, params)

    def backward(saved: Any, cotangent: Any) -> tuple[Any, Any, Any]:
        pull_back, inputs, params = saved
        gradients, carry_gradient, xs_gradient, output_gradients = pull_back(cotangent)
        flat: Any = flatten_dict(params)
        for path, dy in output_gradients.items():
            kernel, bias = (*path[:-1], "kernel"), (*path[:-1], "bias")
            gradients[kernel] = _kernel_gradient(inputs[path], dy, flat[kernel].shape)
            if path[-1] == "biased":
                gradients[bias] = dy.sum((0, 1), dtype=jnp.float32).reshape(-1)
        gradients = {path: gradients.get(path, jnp.zeros_like(x)).astype(x.dtype) for path, x in flat.items()}
        return unflatten_dict(gradients), carry_gradient, xs_gradient

    run.defvjp(forward, backward)
    return run(params, carry, xs)


def _kernel_gradient(x: jax.Array, dy: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    subscripts = "tbi,tbo->io" if len(shape) == 2 else "tbgi,tbgo->gio"
    product = jnp.einsum(subscripts, x, dy, preferred_element_type=jnp.float32)
    return jnp.pad(product, [(0, whole - part) for whole, part in zip(shape, product.shape, strict=True)])
