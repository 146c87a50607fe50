"""Time as it counts for deadlines."""

import os
import time

from es_controller.config import read_value
from es_controller.values import duration

_LONGEST_GAP = 1.0


def startup_timeout() -> float:
    """Seconds in which all ranks must be ready. Imports from a busy network file system can take minutes."""
    name = "ES_CONTROLLER_STARTUP_TIMEOUT"
    return float(read_value(name, duration, os.environ.get(name, 300)))


class Vigil:
    """Seconds for which someone was watching. A laptop's sleep or a suspended job makes no rank look hung."""

    def __init__(self) -> None:
        self._last, self._watched = time.monotonic(), 0.0

    def now(self) -> float:
        clock = time.monotonic()
        self._watched += min(clock - self._last, _LONGEST_GAP)
        self._last = clock
        return self._watched
