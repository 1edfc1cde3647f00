"""The exploration parts: how a behaviour's choice becomes the action that is played."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

from ...planning.vmapped import least
from ..networks.actions import Actions
from ..protocols import Mode

Choose = Callable[[jax.Array, bool], jax.Array]
"""From a key, and whether to be greedy, to a batch of action vectors."""


@dataclasses.dataclass(frozen=True)
class Sampled:
    """DreamerV3's: always a sample of the policy, from the first step and in evaluation too."""

    def __call__(
        self, key: jax.Array, choose: Choose, legal: jax.Array | None, updates: jax.Array, mode: Mode
    ) -> jax.Array:
        return choose(key, False)


@dataclasses.dataclass(frozen=True)
class Noisy:
    """Random actions until the first update, then the behaviour's with noise. Evaluation is greedy."""

    actions: Actions
    amount: float

    def __call__(
        self, key: jax.Array, choose: Choose, legal: jax.Array | None, updates: jax.Array, mode: Mode
    ) -> jax.Array:
        if mode == "eval":
            return choose(key, True)
        choice_key, noise_key, random_key = jax.random.split(key, 3)
        action = self.actions.perturb(noise_key, choose(choice_key, False), self.amount, legal)
        return jnp.where(updates == 0, self.actions.random(random_key, len(action), legal), action)


class NoisyPlans(Noisy):
    """The same actions, without the plans that random ones would replace. A GPU waits for the host to decide."""

    def __call__(
        self, key: jax.Array, choose: Choose, legal: jax.Array | None, updates: jax.Array, mode: Mode
    ) -> jax.Array:
        def once_trained(key: jax.Array, greedy: bool) -> jax.Array:
            plan = functools.partial(choose, key, greedy)
            return jax.lax.cond(least(updates == 0), functools.partial(jnp.zeros_like, jax.eval_shape(plan)), plan)

        return super().__call__(key, choose if mode == "eval" else once_trained, legal, updates, mode)
