"""The error for a user's mistake, which the command line prints without a traceback."""

import difflib
from collections.abc import Iterable


class UsageError(ValueError):
    """Something that the user asked for cannot be done. The message says why in a line or two."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    spellings = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1, cutoff=0)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return UsageError(f"unknown {kind} {name!r}.{hint}")
