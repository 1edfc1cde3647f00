"""A person against a trained agent, in the terminal."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agents.players import AgentPlayer
from ..envs.adapters.board_text import BoardText
from ..envs.protocols import LAST, TO_PLAY
from ..envs.revealed import Revealed
from ..envs.timesteps import start
from .policy import Policy


def play(policy: Policy, env: Any, second: bool, seed: int) -> None:
    """One game. `quit`, or the end of the input, leaves it."""
    text, game, player = BoardText(env), Revealed(env), AgentPlayer(policy.agent)
    key, step, move = jax.random.key(np.uint32(seed)), jax.jit(game.step), jax.jit(player.move)
    watch = jax.jit(lambda *seen: player.move(*seen)[1])  # the compiler drops the search that nobody reads
    (state, timestep), memory, result = start(game, key), player.init_memory(jnp.arange(1)), 0.0
    print(f"You are {text.sides[second]}.")
    while timestep.step_type != LAST:
        key, move_key, step_key = jax.random.split(key, 3)
        seen = policy.params, move_key, memory, None, jax.tree.map(lambda x: x[None], timestep)
        moves, yours = text.moves(state, timestep.observation), timestep.observation[TO_PLAY] == second
        if yours:
            print(text.draw(timestep.observation))
            if (chosen := _ask(moves)) is None:
                return
            action, memory = jnp.array([chosen]), watch(*seen)
        else:
            action, memory = move(*seen)
            print("The agent plays", next(name for name, number in moves.items() if number == action[0]))
        memory = player.remember(memory, action)
        state, timestep = step(state, step_key, action[0])
        result += float(timestep.reward) * (1 if yours else -1)
    print(text.draw(timestep.observation))
    print("You win." if result > 0 else "You lose." if result < 0 else "A draw.")


def _ask(moves: dict[str, int]) -> int | None:
    while True:
        try:
            typed = "".join(input(f"Your move, such as {next(iter(moves))}: ").lower().replace("-", "").split())
        except EOFError:
            return None
        if typed in ("quit", "q"):
            return None
        if typed in moves:
            return moves[typed]
        print(f"{typed!r} is not legal. Choose from: {' '.join(moves)}, or quit.")
