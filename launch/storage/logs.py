"""The logs of a run: JSON lines, and the same figures for TensorBoard."""

import contextlib
import hashlib
import importlib
import json
import os
import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from tensorboardX import SummaryWriter
from tensorboardX.proto import summary_pb2

from ..config.run_config import RunConfig
from ..loop.scoreboard import Episode
from .folder import RunFolder


class Logs:
    """With no folder, as on all hosts but the first, nothing is written."""

    def __init__(self, folder: RunFolder | None, config: RunConfig, action_repeat: int) -> None:
        self._folder, self._config, self._action_repeat = folder, config, action_repeat
        self._episodes = self._metrics = self._wandb = None
        self._events: Any = None

    @contextlib.contextmanager
    def opened_at(self, agent_steps: int, updates: int) -> Iterator[None]:
        """Drops what a run that was killed wrote after its last checkpoint."""
        with contextlib.ExitStack() as files:
            if (folder := self._folder) is not None:
                for path in folder.episodes, folder.metrics:
                    _cut_after(path, agent_steps, updates, evaluates_again=agent_steps >= self._config.steps)
                self._episodes, self._metrics = (
                    files.enter_context(p.open("a")) for p in (folder.episodes, folder.metrics)
                )
                events = SummaryWriter(str(folder.path), purge_step=agent_steps + 1 if agent_steps else None)
                self._events = files.enter_context(events)
                if self._config.loop.wandb is not None:
                    self._wandb = files.enter_context(_open_wandb(folder, self._config))
            yield

    def train_episodes(self, episodes: Sequence[Episode]) -> None:
        self._write(self._episodes, [self._row("train", episode.agent_steps, episode) for episode in episodes])

    def eval_episodes(self, agent_steps: int, episodes: Sequence[Episode]) -> None:
        self._write(self._episodes, [self._row("eval", agent_steps, episode) for episode in episodes])
        self._plot(agent_steps, {"return/eval": statistics.fmean(episode.score for episode in episodes)})

    def metrics(self, agent_steps: int, values: dict[str, float]) -> None:
        self._write(self._metrics, [self._steps(agent_steps) | values])
        self._plot(agent_steps, values)

    def video(self, agent_steps: int, name: str, frames: np.ndarray) -> None:
        """`[T, H, W, C]` bytes as a GIF. tensorboardX's own `add_video` would need moviepy."""
        if self._events is None:
            return
        rgb = frames[..., :3] if frames.shape[-1] >= 3 else frames[..., :1].repeat(3, axis=-1)
        gif = imageio.imwrite("<bytes>", rgb, extension=".gif", duration=100, loop=0)
        summary: Any = summary_pb2.Summary()  # pyright: ignore[reportAttributeAccessIssue]
        image = summary.value.add(tag=name).image
        image.height, image.width, image.colorspace, image.encoded_image_string = *rgb.shape[1:], gif
        writer: Any = self._events.file_writer
        writer.add_summary(summary, agent_steps)

    def sync(self) -> None:
        """Puts the logs on the disk, ahead of a checkpoint that counts on them."""
        for file in filter(None, (self._episodes, self._metrics)):
            self._events.flush()
            os.fsync(file.fileno())

    def _plot(self, agent_steps: int, values: dict[str, float]) -> None:
        place = agent_steps or int(values.get("updates", self._config.loop.final_updates))  # a data set has no steps
        if self._events is not None:
            for name, value in values.items():
                self._events.add_scalar(name, value, place)
        if self._wandb is not None:
            self._wandb.log(self._steps(agent_steps) | values)

    def _steps(self, agent_steps: int) -> dict[str, Any]:
        return {"agent_steps": agent_steps, "env_steps": agent_steps * self._action_repeat}

    def _row(self, kind: str, agent_steps: int, episode: Episode) -> dict[str, Any]:
        return {"kind": kind, **self._steps(agent_steps), "return": episode.score, "length": episode.length}

    def _write(self, file: Any, rows: list[dict[str, Any]]) -> None:
        if rows and file is not None:
            file.write("".join(json.dumps(row) + "\n" for row in rows))
            file.flush()


def _open_wandb(folder: RunFolder, config: RunConfig) -> Any:
    """The folder's path names the run there, so that a resumed one goes on."""
    name = hashlib.sha256(bytes(folder.path)).hexdigest()[:16]
    run = importlib.import_module("wandb").init(
        project=config.loop.wandb,
        id=name,
        resume="allow",
        reinit="create_new",
        dir=folder.path,
        config=config.to_json(),
    )
    run.define_metric("*", step_metric="agent_steps" if config.steps else "updates")
    return run


def _cut_after(path: Path, agent_steps: int, updates: int, evaluates_again: bool) -> None:
    """Keeps the whole lines up to these counts, but no final evaluation that is about to be replaced."""
    path.touch()
    with path.open("r+b") as file:
        kept = 0
        for line in file:
            row = json.loads(line) if line.endswith(b"\n") else None
            if row is None or row["agent_steps"] > agent_steps or row.get("updates", 0) > updates:
                break
            if evaluates_again and row.get("kind") == "eval" and row["agent_steps"] == agent_steps:
                break
            kept += len(line)
        file.truncate(kept)
