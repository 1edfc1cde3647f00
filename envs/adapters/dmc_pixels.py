"""The DeepMind Control Suite from pixels, through dm_control: envpool's renderer is far slower on a GPU host."""

import functools
import importlib.util

import numpy as np

from ..errors import UsageError
from .dmc import task_name
from .dmc_worker import RenderedTask
from .settings import DmcPixelSettings
from .workers import WorkerPool


class DmcPixels(WorkerPool):
    def __init__(self, task: str, seeds: np.ndarray, settings: DmcPixelSettings) -> None:
        task = task_name("dmc_pixels", task)
        if importlib.util.find_spec("dm_control") is None:
            raise UsageError("dmc_pixels needs dm_control. Install it with: pip install dm_control")
        open_task = functools.partial(RenderedTask, task, settings.size, settings.action_repeat)
        try:
            super().__init__(open_task, seeds, MUJOCO_GL="egl")
        except ChildProcessError as error:
            raise UsageError(
                f"dm_control cannot render, most likely for want of a GL driver: {error}\n"
                "Install one with: sudo apt-get install libegl1 libopengl0 libegl-mesa0 libgl1-mesa-dri"
            ) from None
