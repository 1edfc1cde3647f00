"""The built-in agents by name. A recipe is imported only when its agent is built."""

import dataclasses
import importlib
from typing import Any

from ..envs.settings import Settings
from .dreamer.settings import PlanetSettings, V1Settings, V2Settings, V3Settings
from .muzero.settings import GumbelSettings, MuZeroSettings, ReanalyzeSettings


@dataclasses.dataclass(frozen=True)
class BuiltIn:
    """The function `name` of a family's `recipes` module, with its default settings."""

    name: str
    family: str
    summary: str
    settings: Settings

    def __call__(self, specs: Any, settings: Any) -> Any:
        return getattr(importlib.import_module(f".{self.family}.recipes", __package__), self.name)(specs, settings)


AGENTS = {
    agent.name: agent
    for agent in (
        BuiltIn("muzero", "muzero", "PUCT search in a learned model", MuZeroSettings()),
        BuiltIn("muzero_reanalyze", "muzero", "MuZero that searches old positions again", ReanalyzeSettings()),
        BuiltIn("gumbel_muzero", "muzero", "MuZero with Gumbel search, for few simulations", GumbelSettings()),
        BuiltIn("dreamer_v3", "dreamer", "An actor-critic trained inside a world model", V3Settings()),
        BuiltIn("dreamer_v2", "dreamer", "Its forerunner, with categorical latents", V2Settings()),
        BuiltIn("dreamer_v1", "dreamer", "The first Dreamer, with Gaussian latents", V1Settings()),
        BuiltIn("planet", "dreamer", "Planning in latent space by the cross-entropy method", PlanetSettings()),
    )
}
