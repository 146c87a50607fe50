"""The time that counts for budgets and timeouts. It stands still while the process is stopped, as by Ctrl-Z.

A pause shows as a gap between two looks at the clock in which the process used no CPU. So something must look several
times a second: a polling loop does that anyway, and any other process needs `ticking`.
"""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

_TICK_SECONDS, _LONGEST_GAP = 0.1, 1.0


class _AwakeClock:
    def __init__(self) -> None:
        self._looked, self._cpu, self._paused = time.monotonic(), time.process_time(), 0.0
        self._make_a_lock()
        os.register_at_fork(after_in_child=self._make_a_lock)  # a thread that held it would not be there to release it

    def _make_a_lock(self) -> None:
        self._lock = threading.Lock()

    def now(self) -> float:
        if (real := time.monotonic()) - self._looked > _TICK_SECONDS / 2:
            with self._lock:
                real, cpu = time.monotonic(), time.process_time()
                if real - self._looked > _LONGEST_GAP:
                    self._paused += max(real - self._looked - (cpu - self._cpu) - _TICK_SECONDS, 0.0)
                self._looked, self._cpu = real, cpu
        return real - self._paused


awake_seconds = _AwakeClock().now


@contextlib.contextmanager
def ticking() -> Iterator[None]:
    """Without it, a long step that only waits would be taken for a pause."""
    done = threading.Event()

    def tick() -> None:
        while not done.wait(_TICK_SECONDS):
            awake_seconds()

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()


class Stopwatch:
    """Adds up the time spent within it."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._began = awake_seconds()

    def __exit__(self, *exception: object) -> None:
        self.seconds += awake_seconds() - self._began
