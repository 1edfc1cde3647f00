"""A `Pool` of Python environments, shared out among worker processes."""

import contextlib
import functools
import multiprocessing.connection
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError
from ..protocols import ObservationSpec, PoolFactory, Specs
from . import worker
from .worker import SECONDS_TO_CLOSE, Simulator

SECONDS_BETWEEN_CHECKS = 0.5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pool_factory(open_simulator: Callable[[int], Simulator], name: str) -> PoolFactory:
    """Opens pools of these simulators. A run folder knows them by `name`."""
    factory: Any = functools.partial(WorkerPool, open_simulator)
    factory.__qualname__ = name
    return factory


class WorkerPool:
    """One worker for each core at most. Each calls `open_simulator` with each seed of its share."""

    def __init__(self, open_simulator: Callable[[int], Simulator], seeds: np.ndarray, **variables: str) -> None:
        """`variables` are defaults for the workers' environment variables."""
        self._envs = len(seeds)
        self._shares = np.array_split(np.arange(len(seeds)), min(len(seeds), usable_cores()))
        try:
            orders = [cloudpickle.dumps((open_simulator, seeds[share].tolist())) for share in self._shares]
        except Exception as error:
            raise UsageError(
                f"the environment cannot be sent to a worker process: {error}.\nGive a function that creates it."
            ) from error
        self._workers: list[_Worker] = []
        try:
            self._workers += (_Worker(variables) for _ in orders)
            for each, order in zip(self._workers, orders, strict=True):
                each.send(cloudpickle.dumps(sys.path))
                each.send(order)
            self._specs: Specs = self._gather(lambda connection: connection.recv())[0]
        except BaseException:
            self.close()
            raise
        self._record = worker.reply_dtype(self._specs.observation)
        self.action_repeat = self._specs.action_repeat

    def observation_spec(self) -> ObservationSpec:
        return self._specs.observation

    def action_spec(self) -> specs.Array:
        return self._specs.action

    def reset(self) -> TimeStep:
        return self._exchange([b""] * len(self._workers))

    def step(self, actions: np.ndarray) -> TimeStep:
        spec: Any = self._specs.action
        actions = np.asarray(actions, spec.dtype)
        if actions.shape != (expected := (self._envs, *spec.shape)):
            raise ValueError(f"actions must have shape {expected}, not {actions.shape}")
        if not isinstance(spec, specs.DiscreteArray):
            actions = np.clip(actions, spec.minimum, spec.maximum)
        elif actions.min() < 0 or actions.max() >= spec.num_values:
            raise ValueError(f"actions must be from 0 to {spec.num_values - 1}, not {actions}")
        return self._exchange([actions[share].tobytes() for share in self._shares])

    def close(self) -> None:
        for each in self._workers:
            each.connection.close()
        while self._workers:
            self._workers.pop().end()

    def _exchange(self, requests: list[bytes]) -> TimeStep:
        for each, request in zip(self._workers, requests, strict=True):
            each.send(request)
        replies = np.frombuffer(b"".join(self._gather(lambda connection: connection.recv_bytes())), self._record)
        seen = replies["observation"]
        observation = {key: seen[key].copy() for key in seen.dtype.names} if seen.dtype.names else seen.copy()
        return TimeStep(replies["step_type"].copy(), replies["reward"].copy(), replies["discount"].copy(), observation)

    def _gather(self, receive: Callable[[Any], Any]) -> list[Any]:
        """Each worker's answer. A death is reported even while another worker is slow or stuck."""
        answers = []
        for each in self._workers:
            try:
                while not each.connection.poll(SECONDS_BETWEEN_CHECKS):
                    if dead := next((other for other in self._workers if other.is_dead()), None):
                        raise dead.failure()
                answers.append(receive(each.connection))
            except (EOFError, ConnectionError):
                raise each.failure() from None
        return answers


class _Worker:
    """A plain subprocess: multiprocessing would import the user's script again, and forking JAX is unsafe."""

    def __init__(self, variables: dict[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._has_ended = False
        self.connection, theirs = multiprocessing.connection.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", worker.__name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an environment prints is shown, but not among a command's results
                stderr=self._errors,
                pass_fds=[theirs.fileno()],
                # There is a worker for each core already, and the accelerator is the trainer's.
                env={"OMP_NUM_THREADS": "1", **variables, **os.environ, "JAX_PLATFORMS": "cpu"},
                start_new_session=True,  # Ctrl-C is for the trainer, which finishes its chunk and saves
            )

    def send(self, request: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # waiting for the answer reports the death, with its cause
            self.connection.send_bytes(request)

    def is_dead(self) -> bool:
        return self._process.poll() is not None

    def end(self) -> None:
        self._wait()
        self._errors.close()

    def failure(self) -> Exception:
        status = self._wait()
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 10_000))
        output = self._errors.read().decode(errors="replace").strip()
        last_words = output.rpartition("\n")[2]
        if status == worker.MISTAKE:
            return UsageError(last_words)
        cause = f" ({signal.strsignal(-status)})" if status < 0 else ""
        error = ChildProcessError(f"an environment's worker ended with status {status}{cause}. {last_words}".strip())
        error.add_note(output)
        return error

    def _wait(self) -> int:
        """Ends the worker if it does not end by itself, and any simulator that it started."""
        if not self._has_ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(SECONDS_TO_CLOSE)
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the second for zombies
                os.killpg(self._process.pid, signal.SIGKILL)
            self._has_ended = True
        return self._process.wait()
