"""Tasks' names as papers and other tools spell them."""

import re

_PREFIX = r"^(ale|atari(100k|57)?|dmc(_pixels|_proprio|_vision)?|dm_?control)[/_:\s-]"
_SUFFIX = r"([\s_-]?(noframeskip|deterministic))?([\s_-]v\d+)?$"
_ALIASES = {
    "berserk": "berzerk",
    "choppercmd": "choppercommand",
    "cupcatch": "ballincupcatch",
    "jamesbond007": "jamesbond",
    "kungfu": "kungfumaster",
    "montezuma": "montezumarevenge",
    "montezumasrevenge": "montezumarevenge",
    "upanddown": "upndown",
    "updown": "upndown",
    "yarrevenge": "yarsrevenge",
}


def spelling_key(name: str) -> str:
    """The same text for every usual spelling of a task."""
    bare = re.sub(_SUFFIX, "", re.sub(_PREFIX, "", name.strip().casefold()))
    letters = "".join(filter(str.isalnum, bare))
    return _ALIASES.get(letters, letters)
