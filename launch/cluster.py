"""Joining the processes of a job on several hosts."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

from ..envs.errors import UsageError

HEARTBEAT_SECONDS = 30
JOINING_SECONDS = 300


def join_hosts(coordinator: str | None = None, num_processes: int | None = None, process_id: int | None = None) -> None:
    """Makes this process one of a job's. Call it first, in each of them, and then make the same calls in all.

    Args:
        coordinator: `host:port` of process 0. With no arguments, all three are read from Slurm, MPI or the TPU.
        num_processes: how many there are.
        process_id: which this is, from 0.
    """
    given = [coordinator, num_processes, process_id]
    if any(value is not None for value in given):
        if coordinator is None or num_processes is None or process_id is None:
            raise UsageError("give all of --coordinator, --num-processes and --process-id, or else --cluster.")
        if not re.fullmatch(r".+:\d{1,5}", coordinator):
            raise UsageError(f"the coordinator must be HOST:PORT, not {coordinator!r}.")
        if not 0 <= process_id < num_processes:
            raise UsageError(f"the process id must be from 0 to {num_processes - 1}, not {process_id}.")

    import jax

    is_loopback = re.fullmatch(r"(127\.[\d.]+|localhost|\[::1\]):\d+", coordinator or "")
    try:
        jax.distributed.initialize(
            coordinator,
            num_processes,
            process_id,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator if is_loopback else None,  # else it listens on every interface
            initialization_timeout=JOINING_SECONDS,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
            shutdown_timeout_seconds=HEARTBEAT_SECONDS,
        )
    except ValueError as error:
        raise UsageError(f"found no cluster ({error})\nGive --coordinator, --num-processes and --process-id.") from None


@contextlib.contextmanager
def leaving_if_a_host_dies() -> Iterator[None]:
    """Ends this process with the cause when a collective fails. A normal exit would wait for the dead host."""
    import jax

    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not re.search("gloo|nccl|coordination", str(error), re.IGNORECASE):
            raise
        print(
            f"planax: another host has died or cannot be reached. Resume the run.\n{error}", file=sys.stderr, flush=True
        )
        os._exit(1)
