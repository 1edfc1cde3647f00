"""Times planax's search beside stock mctx on the same random networks, in one run.

python benchmarks/search.py                         # the table for this backend
python benchmarks/search.py puct,mlp,1024,18,50     # rule, model, batch, actions, simulations
"""

import argparse
import functools
import statistics
import time

import flax.linen as nn
import jax
import jax.numpy as jnp
import mctx

from planax import planning

ACCELERATOR_ROWS = """
    puct,mlp,1024,18,50 puct,conv,8,18,50 puct,conv,256,18,50 puct,conv,1536,18,50 puct,conv,1024,82,200
    puct,conv,256,82,800 gumbel,mlp,1024,18,32 gumbel,mlp,8192,4,32 gumbel,conv,8,18,32 gumbel,conv,256,18,32
    gumbel,conv,1536,18,16 gumbel,conv,1024,82,32 gumbel,conv,256,4672,32
"""
CPU_ROWS = """
    puct,mlp,1,4,50 puct,mlp,16,2,25 puct,mlp,1024,18,50 puct,conv,8,18,50 puct,mlp,64,82,200 puct,mlp,16,82,800
    puct,mlp,16,4672,50 minmax,mlp,16,2,25 minmax,mlp,256,18,50 minmax,mlp,16,82,200 gumbel,mlp,16,2,16
    gumbel,mlp,1024,18,32 gumbel,mlp,8192,4,32 gumbel,conv,8,18,32 gumbel,mlp,256,82,32 gumbel,mlp,16,4672,32
"""
POLICIES = {
    "puct": ("muzero_policy", {}),
    "minmax": ("muzero_policy", {"qtransform": planning.qtransform_by_tree_min_max}),
    "gumbel": ("gumbel_muzero_policy", {}),
}
DTYPE = jnp.float32 if jax.default_backend() == "cpu" else jnp.bfloat16


class RandomModel(nn.Module):
    """`mlp` is one residual block, 128 wide. `conv` is five 3×3 convolutions on 6×6×64."""

    kind: str
    num_actions: int

    @nn.compact
    def __call__(self, action, state):
        types = {"dtype": DTYPE, "param_dtype": DTYPE}
        width = state.shape[-1]
        norm = functools.partial(nn.RMSNorm, epsilon=1e-4, use_scale=False, dtype=DTYPE)
        spread = nn.initializers.normal(3 / self.num_actions**0.5)
        shift = nn.Embed(self.num_actions, width, embedding_init=spread, **types)(action)
        if self.kind == "mlp":
            dense = functools.partial(nn.Dense, width, use_bias=False, **types)
            state = norm()(state + dense()(nn.relu(dense()(state + shift))))
        else:
            conv = functools.partial(nn.Conv, width, (3, 3), use_bias=False, **types)
            state = nn.relu(norm()(conv()(state + shift[:, None, None])))
            for _ in range(2):
                state = norm()(state + conv()(nn.relu(norm()(conv()(state)))))
        head = nn.Dense(self.num_actions + 2, use_bias=False, **types)
        out = head(state.reshape(len(state), -1)).astype(jnp.float32)
        discount = jnp.full(len(out), 0.997)
        step = mctx.RecurrentFnOutput(
            reward=0.1 * out[:, 0], discount=discount, prior_logits=2 * out[:, 2:], value=out[:, 1]
        )
        return step, state


def milliseconds(ways, *arguments):
    """The median time of each way, and its result. They take turns, so that a slow moment hits them all."""
    compiled = {name: jax.jit(way) for name, way in ways.items()}
    results = {name: jax.block_until_ready(way(*arguments)) for name, way in compiled.items()}
    times, deadline = {name: [] for name in ways}, time.perf_counter() + 2
    while min(map(len, times.values())) < 3 or time.perf_counter() < deadline:
        for name, way in compiled.items():
            start = time.perf_counter()
            jax.block_until_ready(way(*arguments))
            times[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(taken) for name, taken in times.items()}, results


def ways_to_search(rule, kind, batch, num_actions, simulations):
    """Functions by name, and the arguments that they all take."""
    key = jax.random.key(0)
    model = RandomModel(kind, num_actions)
    state = jax.random.normal(key, (batch, 128) if kind == "mlp" else (batch, 6, 6, 64), DTYPE)
    (first, state), params = jax.jit(model.init_with_output)(key, jnp.zeros(batch, jnp.int32), state)
    root = mctx.RootFnOutput(prior_logits=first.prior_logits, value=first.value, embedding=state)

    def recurrent_fn(params, key, action, state):
        return model.apply(params, action, state)

    def search(library, params, key, root, **options):
        name, shared = POLICIES[rule]
        output = getattr(library, name)(params, key, root, recurrent_fn, simulations, **shared, **options)
        return output.search_tree.children_visits[:, 0], output.action, output.action_weights

    def model_only(params, key, root):
        def call(_, carry):
            step, state = recurrent_fn(params, key, *carry[:2])
            return step.prior_logits.argmax(-1), state, carry[2] + step.value + step.reward

        return jax.lax.fori_loop(0, simulations, call, (jnp.zeros(batch, int), root.embedding, root.value))

    ways = {
        "mctx": functools.partial(search, mctx),
        "model only": model_only,
        "loop-free": functools.partial(search, planning, engine="loop_free"),
        "auto": functools.partial(search, planning),
    }
    if rule == "gumbel":
        ways["rounds"] = functools.partial(search, planning, batch_rounds=True)
    return ways, (params, key, root)


def measure(*row):
    """The time of each way to search, and the share of roots where loop-free visit counts equal mctx's."""
    ways, arguments = ways_to_search(*row)
    times, results = milliseconds(ways, *arguments)
    return times, float((results["mctx"][0] == results["loop-free"][0]).all(-1).mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    default = CPU_ROWS if jax.default_backend() == "cpu" else ACCELERATOR_ROWS
    parser.add_argument("rows", nargs="*", default=default.split())
    rows = parser.parse_args().rows
    columns = ["mctx", "model only", "loop-free", "auto", "rounds"]
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}, mctx {mctx.__version__}; milliseconds\n")
    print("| rule, model | batch | actions | simulations |", " | ".join(columns), "| gain | same visits |")
    print("|---" * (len(columns) + 6) + "|")
    gains = {}
    for row in rows:
        rule, kind, *sizes = row.split(",")
        times, same = measure(rule, kind, *map(int, sizes))
        gain = times["mctx"] / times.get("rounds", times["auto"])
        gains.setdefault(rule, []).append(gain)
        cells = [f"{rule}, {kind}", *sizes, *(f"{times[c]:.2f}" if c in times else "" for c in columns)]
        print("|", " | ".join(cells), f"| {gain:.1f} | {same:.0%} |", flush=True)
    print()
    for rule, values in gains.items():
        print(f"{rule}: geometric mean {statistics.geometric_mean(values):.1f}x, lowest {min(values):.1f}x")


if __name__ == "__main__":
    main()
