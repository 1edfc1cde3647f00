"""Atari games through envpool, one frame at a time: agents stack frames, so replay holds each once."""

import re

import numpy as np

from ..protocols import LAST, Score
from .envpool import EnvPool, match_name, tasks_of
from .settings import AtariSettings


def games() -> dict[str, str]:
    """envpool's task id for each game's name, such as `Pong-v5` for `pong`."""
    tasks = tasks_of("envpool.atari")
    return {re.sub(r"(?<=.)(?=[A-Z])", "_", task.removesuffix("-v5")).lower(): task for task in tasks}


class Atari(EnvPool):
    """Life loss, game over and the time limit are distinct, and the score is the unclipped whole game."""

    def __init__(self, game: str, seeds: np.ndarray, settings: AtariSettings) -> None:
        known = games()
        super().__init__(
            known[match_name("atari", game, known)],
            seeds,
            stack_num=1,
            img_height=settings.size,
            img_width=settings.size,
            gray_scale=settings.grey,
            frame_skip=settings.action_repeat,
            repeat_action_probability=settings.sticky,
            noop_max=max(1, settings.noop_max),  # 0 crashes envpool, and 1 is its fixed start
            use_fire_reset=settings.fire_on_reset,
            full_action_space=settings.full_actions,
            max_episode_steps=-(
                -min(settings.max_frames, settings.train_frames or settings.max_frames) // settings.action_repeat
            ),
            episodic_life=settings.life_loss,
            reward_clip=settings.clip_rewards,
        )
        self.action_repeat = settings.action_repeat

    def score(self) -> Score:
        timestep = self._latest
        out_of_time = timestep.discount > 0
        game_over = (timestep.step_type == LAST) & ((self._info["terminated"] > 0) | out_of_time)
        return Score(self._info["reward"], game_over)
