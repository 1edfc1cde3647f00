"""Settings that go together, for an agent on a kind of environment."""

from ...envs.errors import UsageError, unknown
from ..config.sources import is_built_in
from . import classical, dreamer, games, model_free, muzero
from .preset import Preset

PRESETS: dict[str, tuple[Preset, ...]] = (
    muzero.PRESETS | games.PRESETS | dreamer.PRESETS | model_free.PRESETS | classical.PRESETS
)

_OWN_AGENT = (Preset("general", "The recipe's own defaults.", 100_000, default_for=("",)),)


def choose(agent: str, env: str, name: str | None) -> Preset:
    """The preset called `name`, or else the agent's first that is a default for `env`."""
    presets = {preset.name: preset for preset in PRESETS.get(agent, _OWN_AGENT)}
    built_in = env if is_built_in(env) else ""  # a user's module may be called anything
    if name is None:
        return next(preset for preset in presets.values() if built_in.startswith(preset.default_for))
    if name not in presets:
        raise unknown(f"{agent} preset", name, presets)
    if not built_in.startswith(presets[name].only_for):
        raise UsageError(f"the preset {name!r} is for {presets[name].only_for}* environments, not {env}.")
    return presets[name]
