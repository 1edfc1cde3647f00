"""Cells as processes on this machine, one for each device."""

import math
import os
import subprocess
import sys
from collections.abc import Sequence

from ...envs.adapters.workers import usable_cores
from .cells import Cell

CORES_FOR_A_CELL = 2
SHARE_OF_GPU = 0.75  # what JAX takes for one process


class LocalRunner:
    seconds_between_polls = 0.1

    def __init__(self, slots: Sequence[dict[str, str]]) -> None:
        """Each slot is the environment variables that give a cell its device."""
        self._free = list(slots)
        self._running: dict[Cell, tuple[subprocess.Popen[bytes], dict[str, str]]] = {}
        self.description = f"{len(slots)} at a time on this machine"

    def start(self, cells: Sequence[Cell]) -> list[Cell]:
        started, claimed = [], 0
        for cell in cells:
            # A cell that another process has is most likely an orphan of a killed sweep, and holds a device.
            if len(self._free) <= claimed:
                break
            if process := cell.launch(self._free[-1]):
                self._running[cell] = process, self._free.pop()
                started.append(cell)
            else:
                claimed += 1
        return started

    def ended(self) -> dict[Cell, int]:
        ended = {cell: status for cell, (process, _) in self._running.items() if (status := process.poll()) is not None}
        self._free += [self._running.pop(cell)[1] for cell in ended]
        return ended

    def stop(self) -> str:
        for process, _ in self._running.values():
            process.terminate()
        for process, _ in self._running.values():
            process.wait()
        return "The running cells have saved."


def device_slots(platform: str, devices: int, jobs: int | None) -> list[dict[str, str]]:
    """By default a slot for each GPU or each two cores. A TPU's chips all go to one process."""
    if platform != "gpu":
        return [{}] * (jobs or (max(1, usable_cores() // CORES_FOR_A_CELL) if platform == "cpu" else 1))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    names, jobs = visible if visible[0] else list(map(str, range(devices))), jobs or devices
    sharing = math.ceil(jobs / devices)
    memory = {"XLA_PYTHON_CLIENT_MEM_FRACTION": f"{SHARE_OF_GPU / sharing:.3f}"} if sharing > 1 else {}
    return [{"CUDA_VISIBLE_DEVICES": names[slot % devices].strip(), **memory} for slot in range(jobs)]


def local_devices() -> tuple[str, int]:
    """JAX's platform and its count of devices. Asked in another process, because asking takes hold of them."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return "cpu", 1
    question = [sys.executable, "-c", "import jax; print(jax.default_backend(), jax.local_device_count())"]
    answer = subprocess.run(
        question, capture_output=True, text=True, env=os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    )
    if answer.returncode:
        raise ChildProcessError(f"JAX cannot start: {''.join(answer.stderr.strip().splitlines()[-1:])}")
    platform, count = answer.stdout.split()[-2:]
    return platform, int(count)
