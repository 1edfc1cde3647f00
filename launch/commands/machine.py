"""The commands that say what is on offer here."""

from .. import listing


def catalog() -> None:
    """Show the agents, their presets, and the environments."""
    listing.print_catalog()


def doctor() -> None:
    """Check the devices, the libraries and the environments on this machine."""
    from ..doctor import examine

    if not examine():
        raise SystemExit(1)
