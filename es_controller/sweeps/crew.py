"""The worker processes of a sweep: starting them, hearing from them, and noticing a death or a hang."""

import contextlib
import multiprocessing.connection
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from es_controller.core.boundary import hiding_the_mpi_job
from es_controller.core.clock import awake_seconds
from es_controller.evaluators.mpi.board import BEATS, PATIENCE, Board
from es_controller.launcher import janitor
from es_controller.launcher.pausing import pausing_together
from es_controller.launcher.scratch import scratch_folder
from es_controller.launcher.supervisor import variables_for_ranks


class Lost(NamedTuple):
    """The last message of a worker."""

    how: str


class WorkerProcess:
    def __init__(self, scratch: Path, number: int) -> None:
        board = scratch / f"board-{number}"
        self._board = Board.create(board, 1)
        self._beats, self._heard = 0, awake_seconds()
        self.connection, theirs = multiprocessing.connection.Pipe()
        program = "from es_controller.sweeps.worker import main; main()"
        with theirs, hiding_the_mpi_job():
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", program, str(theirs.fileno()), board],
                env=os.environ | variables_for_ranks() | {janitor.MARKER: str(scratch)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def send(self, order: Any) -> None:
        with contextlib.suppress(OSError):  # its death shows among its messages
            self.connection.send(order)

    def ask_to_stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)

    def messages(self) -> Iterator[Any]:
        has_ended = self._process.poll() is not None
        try:
            while self.connection.poll():
                yield self.connection.recv()
        except (EOFError, OSError):
            has_ended = True
        if has_ended or self._hangs():
            code = self.kill()
            ending = f"ended by {signal.Signals(-code).name}" if code < 0 else f"ended with exit code {code}"
            yield Lost(ending if has_ended else "hung")

    def _hangs(self) -> bool:
        """Its own watchdog finds most hangs, but not one that holds the GIL."""
        now, beats, patience = awake_seconds(), self._board.shared[BEATS], self._board.shared[PATIENCE]
        if beats != self._beats or not patience:
            self._beats, self._heard = beats, now
        return bool(now - self._heard > patience)

    def kill(self) -> int:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self.connection.close()
        return self._process.wait()


class Crew:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.everyone: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []

    def warm_up(self, count: int) -> None:
        """So that their imports run while the sweep is still being checked."""
        self._idle += [self._start() for _ in range(count)]

    def take(self) -> WorkerProcess:
        return self._idle.pop() if self._idle else self._start()

    def give_back(self, worker: WorkerProcess) -> None:
        self._idle.append(worker)

    def wait(self, workers: Sequence[WorkerProcess], seconds: float) -> None:
        multiprocessing.connection.wait([worker.connection for worker in workers], seconds)

    def _start(self) -> WorkerProcess:
        self.everyone.append(WorkerProcess(self._scratch, len(self.everyone)))
        return self.everyone[-1]


@contextlib.contextmanager
def hiring() -> Iterator[Crew]:
    """No worker outlives this process, however it ends."""
    with scratch_folder(1) as scratch, pausing_together(scratch.path, 0, forwards=False):
        crew = Crew(scratch.path)
        try:
            yield crew
        finally:
            for worker in crew.everyone:
                worker.kill()
