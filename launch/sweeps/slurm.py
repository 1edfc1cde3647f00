"""Cells as jobs on Slurm, or on any other cluster that submitit drives."""

import contextlib
import importlib
import importlib.util
import json
import re
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...envs.errors import UsageError
from ..config.overrides import convert
from ..storage.folder import write_json
from .cells import Cell
from .scheduler import PRE_EMPTED

FORMAT = 1
TICKET = "job.json"
DEFAULTS = {"time": 1440, "cpus_per_task": 8, "gpus_per_node": 1, "job_name": "planax"}
WARNING_SECONDS = 120  # before a job's time is up
MOST_TIME_LIMITS = 1000
LARGEST_ARRAY = 1000  # Slurm's default


def make_executor(folder: Path, options: Mapping[str, Any], jobs: int | None) -> Any:
    """A submitit executor that gives sbatch these options. One that is `none` is left out."""
    if importlib.util.find_spec("submitit") is None:
        raise UsageError("Slurm needs submitit. Install it with: pip install submitit")
    options = {name.replace("-", "_"): value for name, value in options.items()}
    for name, value in options.items():
        if not re.fullmatch(r"[a-z_]+", name) or not str(value).isprintable():
            raise UsageError(f"{f'{name} {value}'!r} cannot be an option of sbatch.")
    asks_for_gpus = any(name == "gres" or name.startswith("gpus") for name in options)
    options = DEFAULTS | ({"gpus_per_node": None} if asks_for_gpus else {}) | options
    minutes = convert("slurm.time, in minutes,", options.pop("time"), int)
    if 60 * minutes < 2 * WARNING_SECONDS:
        raise UsageError(f"slurm.time must be at least {2 * WARNING_SECONDS // 60} minutes, not {minutes}.")
    if shutil.which("sbatch") is None or shutil.which("srun") is None:
        raise UsageError("this machine has no Slurm: sbatch or srun is missing. Without --slurm, the sweep runs here.")
    flags = {name: value == "true" or value for name, value in options.items() if str(value).lower() != "none"}
    executor = importlib.import_module("submitit").SlurmExecutor(folder, max_num_timeout=MOST_TIME_LIMITS)
    executor.update_parameters(
        time=minutes,
        signal_delay_s=WARNING_SECONDS,
        array_parallelism=jobs or LARGEST_ARRAY,
        additional_parameters={"requeue": True} | flags,
    )
    return executor


class CellJob:
    """What runs on a node. On pre-emption, or when its time is up, submitit calls `checkpoint` and requeues it."""

    def __init__(self) -> None:
        self._trainer: subprocess.Popen[bytes] | None = None

    def __call__(self, cell: Cell) -> None:
        while not cell.summary():
            self._trainer = cell.launch({})
            # Polled, because `checkpoint` runs as a signal handler and could not wait inside another wait.
            while self._trainer and self._trainer.poll() is None:
                time.sleep(0.1)
            if self._trainer and self._trainer.returncode not in PRE_EMPTED:
                return
            time.sleep(1)  # for whoever has the cell, or for the warning that follows Slurm's SIGTERM

    def checkpoint(self, cell: Cell) -> Any:
        if self._trainer:
            self._trainer.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._trainer.wait(0.9 * WARNING_SECONDS)
        return importlib.import_module("submitit.helpers").DelayedSubmission(CellJob(), cell)


class ClusterRunner:
    """Jobs outlive the sweep. Each cell's folder keeps a ticket, by which the next sweep finds its job again."""

    seconds_between_polls = 2.0

    def __init__(self, executor: Any) -> None:
        self._executor = executor
        self._jobs: dict[Cell, Any] = {}
        self.description = f"as jobs of {executor.name()}, with their logs in {executor.folder}"

    def start(self, cells: Sequence[Cell]) -> list[Cell]:
        found = {cell: job for cell in cells if (job := self._earlier_job(cell))}
        self._jobs |= {cell: job for cell, job in found.items() if not job.done()}
        new = [cell for cell in cells if cell not in self._jobs][:LARGEST_ARRAY]
        try:
            jobs = self._executor.map_array(CellJob(), new) if new else []
        except importlib.import_module("submitit.core.utils").FailedJobError as error:
            raise UsageError(f"the cluster refused the jobs: {' '.join(str(error).split())}") from None
        for cell, job in zip(new, jobs, strict=True):
            self._jobs[cell] = job
            cell.directory.mkdir(parents=True, exist_ok=True)
            write_json(cell.directory / TICKET, {"format": FORMAT, "id": job.job_id})
        return [cell for cell in cells if cell in self._jobs]

    def ended(self) -> dict[Cell, int]:
        """A job's result is a pickle, and is never read: the cell's folder says whether it finished."""
        ended = {cell: int(not cell.summary()) for cell, job in self._jobs.items() if job.done()}
        for cell in ended:
            del self._jobs[cell]
            (cell.directory / TICKET).unlink(missing_ok=True)
        return ended

    def stop(self) -> str:
        arrays = sorted({job.job_id.partition("_")[0] for job in self._jobs.values()})
        return f"The jobs go on. To cancel them: scancel {' '.join(arrays)}" if arrays else "No job is running."

    def _earlier_job(self, cell: Cell) -> Any:
        with contextlib.suppress(FileNotFoundError, KeyError, TypeError, ValueError):
            ticket = json.loads((cell.directory / TICKET).read_bytes())
            if ticket["format"] == FORMAT and re.fullmatch(r"\w+", ticket["id"]):
                job = self._executor.job_class(self._executor.folder, ticket["id"])
                return job if job.paths.submitted_pickle.exists() else None
        return None
