"""The worker processes of a sweep."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from es_controller.processes.child import Child
from es_controller.processes.pausing import pausing_together
from es_controller.processes.scratch import scratch_folder


class WorkerPool:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.everyone: list[Child] = []
        self.idle: list[Child] = []

    def warm_up(self, count: int) -> None:
        """So that their imports run while the sweep is still being checked."""
        self.idle += [self.take() for _ in range(count)]

    def take(self) -> Child:
        if self.idle:
            return self.idle.pop()
        self.everyone.append(Child(self._scratch, f"{__package__}.worker:main"))
        return self.everyone[-1]


@contextlib.contextmanager
def worker_pool() -> Iterator[WorkerPool]:
    """No worker outlives this process, however it ends."""
    with scratch_folder(1) as scratch, pausing_together(scratch, 0, forwards=False):
        pool = WorkerPool(scratch)
        try:
            yield pool
        finally:
            for worker in pool.everyone:
                worker.close()
