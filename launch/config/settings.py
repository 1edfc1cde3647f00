"""What `--loop.FIELD` and `--replay.FIELD` set."""

import dataclasses
from typing import Literal

from ...envs.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class LoopSettings(Settings):
    envs: int = setting(16, "Environments, over all devices.", at_least=1, at_most=2**20)
    chunk: int = setting(4, "Ticks collected between additions to replay.", at_least=1, at_most=2**16)
    replay_ratio: float = setting(8.0, "Replayed positions per collected step.", at_least=0, at_most=2**16)
    warmup: int = setting(1000, "Steps collected before the first update.", at_least=0)
    final_updates: int = setting(0, "Further updates once the steps are collected.", at_least=0, at_most=2**30)
    lag: int = setting(1, "1 learns from a chunk while a pool collects the next.", at_least=0, at_most=1)
    groups: int = setting(1, "Pools that take turns, so that one steps while another's search runs.", at_least=1)
    devices: int | None = setting(None, "How many of each host's devices to use. Default: all.", at_least=1)
    acting_devices: int | None = setting(None, "Others, that only act for a pool. Default: none.", at_least=1)
    log_every: int | None = setting(None, "Steps between metrics. Default: steps / 50, to 50,000.", at_least=1)
    video_every: int | None = setting(None, "Steps between an agent's videos. Default: steps / 5.", at_least=1)
    snapshot_every: int | None = setting(None, "Steps between kept policies. Default: steps / 5 in games.", at_least=1)
    wandb: str | None = setting(None, "A Weights & Biases project to send the metrics to.")
    eval_every: int | None = setting(None, "Steps between evaluations. Default: only at the end.", at_least=1)
    eval_episodes: int = setting(32, "Episodes in an evaluation. 0 skips it.", at_least=0, at_most=2**20)
    eval_limit: int = setting(100_000, "An evaluation episode is cut off after this many ticks.", at_least=1)
    checkpoint_seconds: float | None = setting(
        None, "Between checkpoints. Default: 30, or 50 times what the last one took.", at_least=0
    )


@dataclasses.dataclass(frozen=True)
class ReplaySettings(Settings):
    capacity: int = setting(100_000, "Steps held, or the step budget if that is smaller.", at_least=1)
    location: Literal["auto", "device", "host"] = setting("auto", "auto is the device whenever replay fits.")
    prefetch: int = setting(1, "Batches drawn ahead from the host's memory.", at_least=0, at_most=16)
    data: str | None = setting(None, "A data set to learn from, in place of any steps.")
