"""The built-in agents by name. A recipe is imported only when its agent is built."""

import dataclasses
import importlib
from typing import Any

from ..envs.settings import Settings
from .dreamer.settings import PlanetSettings, V1Settings, V2Settings, V3Settings
from .linear.settings import LinearDynaSettings
from .model_free.settings import DqnSettings, R2D2Settings
from .muzero import settings as muzero
from .muzero.alphago.settings import AlphaGoSettings
from .tabular.settings import DynaSettings, QLearningSettings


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
        BuiltIn("muzero", "muzero", "PUCT search in a learned model", muzero.MuZeroSettings()),
        BuiltIn("muzero_reanalyze", "muzero", "MuZero that searches old positions again", muzero.ReanalyzeSettings()),
        BuiltIn("gumbel_muzero", "muzero", "MuZero with Gumbel search, for few simulations", muzero.GumbelSettings()),
        BuiltIn("sampled_muzero", "muzero", "MuZero for continuous or very many actions", muzero.SampledSettings()),
        BuiltIn("stochastic_muzero", "muzero", "MuZero with chance nodes", muzero.StochasticSettings()),
        BuiltIn("efficientzero", "muzero", "Reanalyze that learns from few steps", muzero.EfficientSettings()),
        BuiltIn(
            "efficientzero_v2", "muzero", "The same with Gumbel search, for any actions", muzero.EfficientV2Settings()
        ),
        BuiltIn("alphazero", "muzero", "Self-play that searches the true simulator", muzero.AlphaZeroSettings()),
        BuiltIn("alphago_zero", "muzero", "The same with gating and symmetries", muzero.AlphaGoZeroSettings()),
        BuiltIn("alphago", "muzero.alphago", "Imitation, policy gradient, a value, and rollouts", AlphaGoSettings()),
        BuiltIn("dreamer_v3", "dreamer", "An actor-critic trained inside a world model", V3Settings()),
        BuiltIn("dreamer_v2", "dreamer", "Its forerunner, with categorical latents", V2Settings()),
        BuiltIn("dreamer_v1", "dreamer", "The first Dreamer, with Gaussian latents", V1Settings()),
        BuiltIn("planet", "dreamer", "Planning in latent space by the cross-entropy method", PlanetSettings()),
        BuiltIn("r2d2", "model_free", "Recurrent Q-learning: the model-free yardstick", R2D2Settings()),
        BuiltIn("dqn", "model_free", "Deep Q-learning", DqnSettings()),
        BuiltIn("q_learning", "tabular", "Q-learning in a table, for numbered states", QLearningSettings()),
        BuiltIn("dyna_q", "tabular", "Q-learning that also plans in a learned table", DynaSettings()),
        BuiltIn("linear_dyna", "linear", "Dyna with a linear model of fixed features", LinearDynaSettings()),
    )
}
