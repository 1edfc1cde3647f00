"""A process that steps and renders some dm_control environments. `dmc_pixels.py` starts it.

It is given one JSON argument, and answers with a line of JSON: the action bounds. From then on it reads a
command byte and float32 actions, and writes a `reply_dtype` record for each environment, until its input ends.
"""

import importlib
import json
import os
import signal
import sys
from typing import Any, BinaryIO

import numpy as np

RESET, STEP = b"r", b"s"


def reply_dtype(size: int) -> np.dtype:
    return np.dtype([("step_type", "i1"), ("reward", "f4"), ("discount", "f4"), ("observation", "u1", (size, size, 3))])


def serve(requests: BinaryIO, replies: BinaryIO, task: str, seeds: list[int], size: int, action_repeat: int) -> None:
    suite = importlib.import_module("dm_control.suite")
    domain, name = next(pair for pair in suite.ALL_TASKS if "_".join(pair).lower() == task)
    envs = [suite.load(domain, name, task_kwargs={"random": seed}) for seed in seeds]
    camera = 2 if domain == "quadruped" else 0  # the benchmark's
    spec, reply = envs[0].action_spec(), np.zeros(len(envs), reply_dtype(size))
    envs[0].physics.render(size, size, camera)  # fails here if there is no GL driver
    replies.write(json.dumps([spec.minimum.tolist(), spec.maximum.tolist()]).encode() + b"\n")
    replies.flush()
    while command := requests.read(1):
        actions = np.frombuffer(requests.read(4 * len(envs) * spec.shape[0]), np.float32).reshape(len(envs), -1)
        for index, (env, action) in enumerate(zip(envs, actions, strict=True)):
            outcome = (env.reset().step_type, 0, 1) if command == RESET else _repeat(env, action, action_repeat)
            reply[index] = (*outcome, env.physics.render(size, size, camera))
        replies.write(reply.tobytes())
        replies.flush()


def _repeat(env: Any, action: np.ndarray, times: int) -> tuple[int, float, float]:
    """dm_control itself answers the step after LAST with FIRST."""
    timestep = env.step(action)
    if timestep.first():
        return timestep.step_type, 0, 1
    reward = timestep.reward
    for _ in range(times - 1):
        if not timestep.last():
            timestep = env.step(action)
            reward += timestep.reward
    return timestep.step_type, reward, timestep.discount


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler signals every process, and the trainer must save first
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not reach the channel
    serve(sys.stdin.buffer, channel, **json.loads(sys.argv[1]))
