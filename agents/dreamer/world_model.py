"""The world model: filtering a sequence, its losses, and a step of imagination."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from .codecs import Decoder, Encoder
from .deferred import deferring_scan
from .latents import FloorEachStep, FloorOnAverage, kl_losses
from .outputs import Head
from .rssm import Rssm, State


class Sequence(NamedTuple):
    """`[T, B, ...]` steps: each observation, with the action, the reward and the flags of arriving there."""

    observation: dict[str, jax.Array]
    action: jax.Array
    reward: jax.Array
    is_first: jax.Array
    is_last: jax.Array
    continues: jax.Array  # 0 at a termination
    start: State  # [B, ...], before the first step


class Filtered(NamedTuple):
    states: State  # [T, B, ...]
    posterior: jax.Array
    embedding: jax.Array


def merge_time(tree: Any) -> Any:
    """`[T, B, ...]` as `[B·T, ...]`. With time first, each device would have to gather the others' sequences."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), tree)


def split_time(merged: jax.Array, steps: int) -> jax.Array:
    return merged.reshape(-1, steps, *merged.shape[1:]).swapaxes(0, 1)


@dataclasses.dataclass(frozen=True)
class WorldModel:
    """Its parameters are a dictionary with an entry for each module. Without a continue head nothing terminates."""

    encoder: Encoder
    rssm: Rssm
    decoder: Decoder
    reward_head: Head
    continue_head: Head | None
    kl_floor: FloorEachStep | FloorOnAverage
    discount: float

    def init(self, key: jax.Array, observation: dict[str, jax.Array], action: jax.Array) -> dict[str, Any]:
        keys, state = jax.random.split(key, 5), self.rssm.zero_state(len(action))
        embedding, encoder = self.encoder.init_with_output(keys[0], observation)
        variables = {
            "encoder": encoder,
            "rssm": self.rssm.init(keys[1], embedding, action),
            "decoder": self.decoder.init(keys[2], state),
            "reward": self.reward_head.init(keys[3], state.features),
        }
        if self.continue_head is not None:
            variables["continue"] = self.continue_head.init(keys[4], state.features)
        return {name: module["params"] for name, module in variables.items()}

    def filter(self, params: Any, sequence: Sequence, noise: jax.Array) -> Filtered:
        """The posterior at every step. Only what depends on the state is inside the scan."""
        embedding = _call(self.encoder, params["encoder"], merge_time(sequence.observation))
        embedding = split_time(embedding, len(sequence.is_first))
        evidence = self._rssm(params).evidence(embedding, sequence.action, sequence.is_first, noise)
        states, posterior = deferring_scan(
            self.rssm, Rssm.observe_step, params["rssm"], sequence.start, evidence, self.rssm.dtype
        )
        return Filtered(states, posterior, embedding)

    def observe(
        self, params: Any, key: jax.Array, state: State, action: jax.Array, observation: Any, is_first: jax.Array
    ) -> State:
        """One posterior step for a batch, after `action`."""
        rssm, noise = self._rssm(params), self.rssm.latent.noise(key, is_first.shape)
        embedding = _call(self.encoder, params["encoder"], observation)
        return rssm.observe_step(state, rssm.evidence(embedding, action, is_first, noise))[0]

    def advance(self, params: Any, state: State, action: jax.Array, noise: jax.Array) -> State:
        """One prior step for a batch."""
        return self._rssm(params).imagine_step(state, action, noise)

    def roll_out(self, params: Any, key: jax.Array, state: State, actions: jax.Array) -> State:
        """The prior states after `[T, B, A]` action vectors."""

        def step(state: State, inputs: Any) -> tuple[State, State]:
            state = self.advance(params, state, *inputs)
            return state, state

        return jax.lax.scan(step, state, (actions, self.rssm.latent.noise(key, actions.shape[:2])))[1]

    def prior(self, params: Any, state: State) -> jax.Array:
        return self._rssm(params).prior(state.deter)

    def decode(self, params: Any, state: State) -> dict[str, Any]:
        return _call(self.decoder, params["decoder"], state)

    def predict(self, params: Any, features: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The reward for arriving at each state, and the discount there, which includes gamma."""
        reward = _call(self.reward_head, params["reward"], features).mean()
        if self.continue_head is None:
            return reward, jnp.full_like(reward, self.discount)
        return reward, _call(self.continue_head, params["continue"], features).mean()

    def losses(self, params: Any, sequence: Sequence, filtered: Filtered) -> dict[str, jax.Array]:
        """Each term at each step, without its weight."""
        states, observation = filtered.states, merge_time(sequence.observation)
        losses = kl_losses(self.rssm.latent, self.kl_floor, filtered.posterior, self.prior(params, states))
        for key, output in self.decode(params, merge_time(states)).items():
            losses[f"reconstruction/{key}"] = split_time(output.loss(observation[key]), len(sequence.reward))
        losses["reward"] = _call(self.reward_head, params["reward"], states.features).loss(sequence.reward)
        if self.continue_head is not None:
            output = _call(self.continue_head, params["continue"], states.features)
            losses["continue"] = output.loss(self.discount * sequence.continues)
        return losses

    def _rssm(self, params: Any) -> Rssm:
        return self.rssm.bind({"params": params["rssm"]})


def _call(module: Any, params: Any, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs)
