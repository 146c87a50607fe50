"""Waiting for other ranks."""

import time

from es_controller.config.options import startup_timeout

__all__ = ["nap", "startup_timeout"]

_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 2e-3


def nap(waited: float) -> None:
    """Sleep a little while polling: briefly at first, and never so often that an idle rank costs much of a core."""
    time.sleep(min(max(waited / 20, _SHORTEST_NAP), _LONGEST_NAP if waited < 1 else 5 * _LONGEST_NAP))
