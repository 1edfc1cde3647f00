"""The DeepMind Control Suite from pixels, through dm_control: envpool's renderer is far slower on a GPU host."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
from dm_env import TimeStep, specs

from ..errors import UsageError
from . import dmc_worker
from .dmc import task_name
from .settings import DmcPixelSettings


class DmcPixels:
    """Environments are shared out among worker processes, one for each core at most."""

    def __init__(self, task: str, seeds: np.ndarray, settings: DmcPixelSettings) -> None:
        task = task_name("dmc_pixels", task)
        if importlib.util.find_spec("dm_control") is None:
            raise UsageError("dmc_pixels needs dm_control. Install it with: pip install dm_control")
        self.action_repeat, self._size, self._envs = settings.action_repeat, settings.size, len(seeds)
        self._shares = np.array_split(np.arange(len(seeds)), min(len(seeds), os.cpu_count() or 1))
        options = {"task": task, "size": settings.size, "action_repeat": settings.action_repeat}
        self._workers = [_Worker(options | {"seeds": seeds[share].tolist()}) for share in self._shares]
        try:
            low, high = [worker.action_bounds() for worker in self._workers][-1]
        except ChildProcessError as error:
            self.close()
            raise UsageError(
                f"dm_control cannot render, most likely for want of a GL driver: {error}\n"
                "Install one with: sudo apt-get install libegl1 libopengl0 libegl-mesa0 libgl1-mesa-dri"
            ) from None
        self._action_spec = specs.BoundedArray(np.shape(low), np.float32, low, high)

    def observation_spec(self) -> specs.Array:
        return specs.Array((self._size, self._size, 3), np.uint8)

    def action_spec(self) -> specs.BoundedArray:
        return self._action_spec

    def reset(self) -> TimeStep:
        return self._exchange(dmc_worker.RESET, np.zeros((self._envs, *self._action_spec.shape)))

    def step(self, actions: np.ndarray) -> TimeStep:
        return self._exchange(dmc_worker.STEP, np.clip(actions, self._action_spec.minimum, self._action_spec.maximum))

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _exchange(self, command: bytes, actions: np.ndarray) -> TimeStep:
        if actions.shape != (expected := (self._envs, *self._action_spec.shape)):
            raise ValueError(f"actions must have shape {expected}, not {actions.shape}")
        record, pairs = dmc_worker.reply_dtype(self._size), list(zip(self._workers, self._shares, strict=True))
        for worker, share in pairs:
            worker.send(command + actions[share].astype(np.float32).tobytes())
        replies = np.frombuffer(
            b"".join(worker.receive(len(share) * record.itemsize) for worker, share in pairs), record
        )
        return TimeStep(*(replies[field].copy() for field in TimeStep._fields))


class _Worker:
    """A plain subprocess: multiprocessing would import the user's script again, and forking JAX is unsafe."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", dmc_worker.__name__, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env={"MUJOCO_GL": "egl", **os.environ},
            start_new_session=True,  # Ctrl-C is for the trainer, which finishes its chunk and saves
        )

    def action_bounds(self) -> list[list[float]]:
        line = self._process.stdout.readline()
        if not line:
            raise self._failure()
        return json.loads(line)

    def send(self, request: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` reports the death, with its cause
            self._process.stdin.write(request)
            self._process.stdin.flush()

    def receive(self, size: int) -> bytes:
        reply = self._process.stdout.read(size)
        if len(reply) < size:
            raise self._failure()
        return reply

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in self._process.stdin, self._process.stdout, self._errors:
            with contextlib.suppress(BrokenPipeError):
                stream.close()

    def _failure(self) -> ChildProcessError:
        status = self._process.wait()
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return ChildProcessError(f"a dm_control worker ended with status {status}. {last_words}".strip())
