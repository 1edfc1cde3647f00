"""The logs of a run: JSON lines, and the same figures for TensorBoard."""

import json
import os
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from tensorboardX import SummaryWriter
from tensorboardX.proto import summary_pb2

from ..loop.scoreboard import Episode
from .folder import RunFolder


class Logs:
    """Opens the logs at `agent_steps`, dropping what a run that was killed wrote after its last checkpoint."""

    def __init__(self, folder: RunFolder, agent_steps: int, action_repeat: int) -> None:
        self._action_repeat = action_repeat
        for path in folder.episodes, folder.metrics:
            _cut_after(path, agent_steps)
        self._episodes, self._metrics = folder.episodes.open("a"), folder.metrics.open("a")
        self._events = SummaryWriter(str(folder.path), purge_step=agent_steps + 1 if agent_steps else None)

    def train_episodes(self, episodes: Sequence[Episode]) -> None:
        self._write(self._episodes, [self._row("train", episode.agent_steps, episode) for episode in episodes])

    def eval_episodes(self, agent_steps: int, episodes: Sequence[Episode]) -> None:
        self._write(self._episodes, [self._row("eval", agent_steps, episode) for episode in episodes])
        self._events.add_scalar("return/eval", statistics.fmean(e.score for e in episodes), agent_steps)

    def metrics(self, agent_steps: int, values: dict[str, float]) -> None:
        self._write(self._metrics, [self._steps(agent_steps) | values])
        for name, value in values.items():
            self._events.add_scalar(name, value, agent_steps)

    def video(self, agent_steps: int, name: str, frames: np.ndarray) -> None:
        """`[T, H, W, C]` bytes as a GIF. tensorboardX's own `add_video` would need moviepy."""
        rgb = frames[..., :3] if frames.shape[-1] >= 3 else frames[..., :1].repeat(3, axis=-1)
        gif = imageio.imwrite("<bytes>", rgb, extension=".gif", duration=100, loop=0)
        summary: Any = summary_pb2.Summary()  # pyright: ignore[reportAttributeAccessIssue]
        image = summary.value.add(tag=name).image
        image.height, image.width, image.colorspace, image.encoded_image_string = *rgb.shape[1:], gif
        writer: Any = self._events.file_writer
        writer.add_summary(summary, agent_steps)

    def sync(self) -> None:
        """Puts the logs on the disk, ahead of a checkpoint that counts on them."""
        self._events.flush()
        for file in self._episodes, self._metrics:
            os.fsync(file.fileno())

    def close(self) -> None:
        for log in self._episodes, self._metrics, self._events:
            log.close()

    def _steps(self, agent_steps: int) -> dict[str, Any]:
        return {"agent_steps": agent_steps, "env_steps": agent_steps * self._action_repeat}

    def _row(self, kind: str, agent_steps: int, episode: Episode) -> dict[str, Any]:
        return {"kind": kind, **self._steps(agent_steps), "return": episode.score, "length": episode.length}

    def _write(self, file: Any, rows: list[dict[str, Any]]) -> None:
        if rows:
            file.write("".join(json.dumps(row) + "\n" for row in rows))
            file.flush()


def _cut_after(path: Path, agent_steps: int) -> None:
    """Keeps the whole lines up to `agent_steps`. Lines are in the order of their steps."""
    path.touch()
    with path.open("r+b") as file:
        kept = 0
        for line in file:
            if not line.endswith(b"\n") or json.loads(line)["agent_steps"] > agent_steps:
                break
            kept += len(line)
        file.truncate(kept)
