"""Waiting, and time as it counts for deadlines."""

import os
import time

from es_controller.config.options import read_value
from es_controller.config.values import duration

_LONGEST_GAP = 1.0
_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 2e-3


def nap(waited: float) -> None:
    """Sleep a little while polling: briefly at first, and never so often that an idle rank costs much of a core."""
    time.sleep(min(max(waited / 20, _SHORTEST_NAP), _LONGEST_NAP if waited < 1 else 5 * _LONGEST_NAP))


def startup_timeout() -> float:
    """Seconds in which all ranks must be ready. Imports from a busy network file system can take minutes."""
    name = "ES_CONTROLLER_STARTUP_TIMEOUT"
    return float(read_value(name, duration, os.environ.get(name, 300)))


class AwakeClock:
    """Counts only the seconds in which this process ran, so that a laptop's sleep makes no rank look hung."""

    def __init__(self) -> None:
        self._last, self._watched = time.monotonic(), 0.0

    def now(self) -> float:
        clock = time.monotonic()
        self._watched += min(clock - self._last, _LONGEST_GAP)
        self._last = clock
        return self._watched
