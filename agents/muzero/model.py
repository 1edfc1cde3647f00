"""The model part: what search steps through, and what training unrolls."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax

from ...planning.search.types import RecurrentFnOutput, RootFnOutput
from ..replay.history import Stack
from .network import Network
from .policies import Policy
from .support import Scalar
from .targets import Targets


class Term(NamedTuple):
    """One loss at each of the last k steps of an unroll."""

    losses: jax.Array  # [B, k]
    mask: jax.Array  # [B, K + 1]
    weight: float = 1.0


class Predictions(NamedTuple):
    """Along an unroll of K steps."""

    states: jax.Array  # [B, K + 1, ...]
    policy: jax.Array  # [B, K + 1, outputs]
    value: jax.Array  # [B, K + 1, bins]
    reward_error: jax.Array  # [B, K]
    terms: dict[str, Term]  # the losses that are this model's own


class Model(Protocol):
    """Values are for the player to move, so the discount of a step that passes the turn is negative."""

    @property
    def policy(self) -> Policy: ...

    @property
    def support(self) -> Scalar: ...

    @property
    def discount(self) -> float: ...

    @property
    def reads_future(self) -> bool:
        """Whether `unroll` needs the stacks after the root's."""
        ...

    @property
    def recurrent(self) -> Any:
        """A `recurrent_fn` or a `ChanceModel`."""
        ...

    def init(self, key: jax.Array, stack: Stack, action: jax.Array) -> Any: ...

    def value(self, params: Any, key: jax.Array, stack: Stack) -> jax.Array: ...

    def root(self, params: Any, key: jax.Array, stack: Stack, observation: Any) -> Any: ...

    def unroll(self, params: Any, key: jax.Array, stacks: Stack, targets: Targets) -> Predictions:
        """From the first of each window's `[B, 1 or K + 1]` stacks, along its actions."""
        ...


def at_every_step(function: Callable[..., Any], *inputs: Any) -> Any:
    """Applies a function of a batch to `[B, T, ...]` inputs. The batch stays the major axis, as it is sharded."""
    batch, steps = jax.tree.leaves(inputs)[0].shape[:2]
    outputs = function(*jax.tree.map(lambda x: x.reshape(batch * steps, *x.shape[2:]), inputs))
    return jax.tree.map(lambda x: x.reshape(batch, steps, *x.shape[1:]), outputs)


@dataclasses.dataclass(frozen=True)
class LearnedModel:
    """MuZero's: an action leads from one hidden state to one other. Two players move in turn."""

    network: Network
    policy: Policy
    support: Scalar
    discount: float
    players: int

    reads_future = False

    def bind(self, params: Any) -> Any:
        return self.network.bind({"params": params})

    def init(self, key: jax.Array, stack: Stack, action: jax.Array) -> Any:
        return self.network.init(key, stack, action)["params"]

    def value(self, params: Any, key: jax.Array, stack: Stack) -> jax.Array:
        return self.root(params, key, stack, None).value

    def root(self, params: Any, key: jax.Array, stack: Stack, observation: Any) -> Any:
        network = self.bind(params)
        state = network.represent(stack)
        value, embedding = self.support.mean(network.value(state)), (state, network.rewards.start(state))
        return RootFnOutput(prior_logits=network.policy(state), value=value, embedding=embedding)

    @property
    def recurrent(self) -> Any:
        def step(params: Any, key: jax.Array, action: jax.Array, embedding: Any) -> tuple[Any, Any]:
            return self._arrive(params, self.bind(params).advance(embedding[0], action), embedding[1])

        return step

    def unroll(self, params: Any, key: jax.Array, stacks: Stack, targets: Targets) -> Predictions:
        def advance(state: jax.Array, action: jax.Array) -> tuple[jax.Array, None]:
            return self.bind(params).advance(state, action), None

        return self._unroll(params, stacks, targets, advance, targets.action)[0]

    def _arrive(self, params: Any, state: jax.Array, memory: Any) -> tuple[Any, Any]:
        network = self.bind(params)
        memory, features = network.rewards(memory, state)
        memory, reward = network.rewards.settle(memory, self.support.mean(network.reward(features)))
        step = RecurrentFnOutput(
            reward=reward,
            discount=jnp.full(len(state), self.discount if self.players == 1 else -self.discount),
            prior_logits=network.policy(state),
            value=self.support.mean(network.value(state)),
        )
        return step, (state, memory)

    def _unroll(
        self, params: Any, stacks: Stack, targets: Targets, advance: Callable[..., Any], inputs: Any
    ) -> tuple[Predictions, Any]:
        """`advance(state, input)` gives the next state, and anything else that should come back as `[B, K, ...]`."""

        def step(carry: Any, given: Any) -> tuple[Any, Any]:
            state, more = advance(carry[0], given)
            memory, features = self.bind(params).rewards(carry[1], state)
            # Halving what flows back from later steps keeps the gradient's size independent of K.
            return (optax.scale_gradient(state, 0.5), memory), (state, features, more)

        def swap(tree: Any) -> Any:
            return jax.tree.map(lambda x: x.swapaxes(0, 1), tree)

        network = self.bind(params)
        root = network.represent(jax.tree.map(lambda x: x[:, 0], stacks))
        later, features, more = swap(jax.lax.scan(step, (root, network.rewards.start(root)), swap(inputs))[1])
        states = jnp.concatenate([root[:, None], later], axis=1)
        reward, wanted = at_every_step(network.reward, features), network.rewards.targets(targets.reward)
        terms = {"reward": Term(self.support.loss(reward, wanted), targets.known)}
        policy, value = at_every_step(network.policy, states), at_every_step(network.value, states)
        return Predictions(states, policy, value, jnp.abs(self.support.mean(reward) - wanted), terms), more
