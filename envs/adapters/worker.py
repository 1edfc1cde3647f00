"""A process that steps some environments. `workers.py` starts it, and it imports no JAX of its own.

Its trainer sends `sys.path`, then a function that opens a `Simulator` and a seed for each. It answers with their
specs. From then on it reads actions, or nothing for a reset, and writes a `reply_dtype` record for each environment.
"""

import contextlib
import os
import random
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any, Protocol

import numpy as np

from ..errors import UsageError
from ..protocols import FIRST, LAST, MID, ObservationSpec, Specs

MISTAKE = 2  # the exit status after a `UsageError`
SECONDS_TO_CLOSE = 2.0


class Simulator(Protocol):
    """One environment in a worker, whose observations already fit `specs`."""

    specs: Specs

    def reset(self) -> Any: ...

    def step(self, action: Any) -> tuple[Any, float, bool, bool]:
        """The observation, the reward, and whether the episode has terminated or was truncated."""
        ...

    def close(self) -> None: ...


def reply_dtype(spec: ObservationSpec) -> np.dtype:
    if isinstance(spec, Mapping):
        observation = ("observation", [(key, item.dtype, item.shape) for key, item in spec.items()])
    else:
        observation = ("observation", spec.dtype, spec.shape)
    return np.dtype([("step_type", FIRST.dtype), ("reward", "f4"), ("discount", "f4"), observation])


def serve(trainer: Connection, cleanup: contextlib.ExitStack) -> None:
    sys.path[:] = trainer.recv()
    open_simulator, seeds = trainer.recv()
    simulators = [cleanup.enter_context(contextlib.closing(_seeded(open_simulator, seed))) for seed in seeds]
    specs: Specs = simulators[0].specs
    trainer.send(specs)
    reply, ended = np.zeros(len(seeds), reply_dtype(specs.observation)), [True] * len(seeds)
    keys = list(specs.observation) if isinstance(specs.observation, Mapping) else None
    while (request := _next_request(trainer)) is not None:
        actions = np.frombuffer(request, specs.action.dtype).reshape(-1, *specs.action.shape)
        for index, simulator in enumerate(simulators):
            if ended[index] or not request:
                observation, outcome, ended[index] = simulator.reset(), (FIRST, 0, 1), False
            else:
                observation, reward, terminated, truncated = simulator.step(actions[index])
                ended[index] = terminated or truncated
                outcome = LAST if ended[index] else MID, np.asarray(reward).item(), not terminated
            reply[index] = (*outcome, observation if keys is None else tuple(observation[key] for key in keys))
        trainer.send_bytes(reply.tobytes())


def _seeded(open_simulator: Callable[[int], Simulator], seed: int) -> Simulator:
    """Many environments ignore their seed, and draw from a global generator."""
    random.seed(seed)
    np.random.seed(seed)
    return open_simulator(seed)


def _next_request(trainer: Connection) -> bytes | None:
    try:
        return trainer.recv_bytes()
    except (EOFError, ConnectionError):
        return None


def _end_with_the_trainer(descriptor: int) -> None:
    """A trainer that was killed cannot end a worker that is stuck in a step."""
    hang_up = select.poll()
    hang_up.register(descriptor, select.POLLHUP)
    hang_up.poll()
    time.sleep(SECONDS_TO_CLOSE)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(descriptor: int) -> None:
    # A scheduler signals every process, and the trainer must save first. A simulator's process would inherit SIG_IGN.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.siginterrupt(signal.SIGTERM, False)
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_end_with_the_trainer, args=(descriptor,), daemon=True).start()
    trainer, cleanup, status, last_words = Connection(descriptor), contextlib.ExitStack(), 0, ""
    try:
        serve(trainer, cleanup)
    except UsageError as error:
        status, last_words = MISTAKE, str(error)
    except Exception as error:
        traceback.print_exc()
        place = traceback.extract_tb(error.__traceback__)[-1]
        status, last_words = 1, f"{type(error).__name__}: {error} ({place.filename}, line {place.lineno})"
    threading.Timer(SECONDS_TO_CLOSE, _leave, (status, last_words)).start()  # what has failed may never close
    try:
        cleanup.close()
    finally:
        _leave(status, last_words)


def _leave(status: int, last_words: str) -> None:
    sys.stdout.flush()
    print(" ".join(last_words.split()), file=sys.stderr, flush=True)
    os._exit(status)  # libraries complain as the interpreter shuts down, which would bury the cause


if __name__ == "__main__":
    main(int(sys.argv[1]))
