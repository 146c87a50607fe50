"""Running as the ranks of the user's own mpirun or srun. Nobody can relaunch them, so a failure ends all at once."""

import atexit
import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import NoReturn

from es_controller.core.events import Ending
from es_controller.errors import EXIT_FAILED, RankLostError, UsageError, exit_code_after
from es_controller.evaluators.mpi.evaluator import MpiEvaluator
from es_controller.evaluators.mpi.messages import Alone
from es_controller.evaluators.mpi.worker import Worker
from es_controller.evaluators.workload import Workload
from es_controller.launcher import ranks
from es_controller.launcher.scheduler import Placement, placement
from es_controller.launcher.signals import StopRequest
from es_controller.processes.board import Board
from es_controller.ui.console import Console


@contextlib.contextmanager
def joining(
    stop: StopRequest, place: Placement | None = None, board: Board | None = None
) -> Iterator["JoinedJob | None"]:
    """None unless this process is a rank of the user's launcher, or is given a `place` by a launcher of ours."""
    place = place or placement()
    job = JoinedJob(place, stop, board or Board(None)) if place else None
    try:
        yield job
    finally:
        if job and job.leads:
            job.dismiss()


class JoinedJob:
    """Rank 0's handle on the job. Create it on every rank; it returns on the others when the work is done."""

    restarts = 0

    def __init__(self, place: Placement, stop: StopRequest, board: Board) -> None:
        self.launcher = place.launcher
        self.leads = place.rank == 0
        self._orderly = True
        self.on_stuck: Callable[[Ending], None] = lambda ending: None
        try:
            self._mpi = ranks.connect(place, print) if place.size != 1 else None
        except UsageError as error:
            # Rank 0 reports a mismatch. Only a rank that lacks MPI altogether knows something that it does not.
            if self.leads or "cannot be loaded" in str(error):
                raise
            return
        self.workers = self._mpi.size if self._mpi else 1
        atexit.unregister(_finish)
        atexit.register(_finish, self)
        if self.leads:
            self._evaluator = MpiEvaluator(self._mpi or Alone(), board, stop)
            return
        assert self._mpi
        try:
            Worker(self._mpi, board, stop).serve()
        except RankLostError as error:
            self.abort(Ending.after(error))
        except Exception as error:
            self.abort(
                Ending(error=f"{type(error).__name__} on rank {place.rank}: {error}", details=traceback.format_exc())
            )

    def run(self, workload: Workload, console: Console) -> Ending:
        def leave(ending: Ending) -> NoReturn:
            self.on_stuck(ending)
            self.abort(ending)

        return ranks.lead(workload, self._evaluator, console, restarts=0, on_stuck=leave)

    def dismiss(self) -> None:
        self._orderly = self._evaluator.close()

    def abort(self, ending: Ending) -> NoReturn:
        if ending.error:
            print(*filter(None, [ending.details, f"error: {ending.error}"]), sep="\n", file=sys.stderr, flush=True)
        # Merely exiting would leave the other ranks running under srun.
        code = exit_code_after(ending.signal_number) if ending.signal_number else EXIT_FAILED
        if self._mpi:
            self._mpi.abort(code)
        os._exit(code)

    def finish(self) -> None:
        if self._mpi and self._orderly:
            self._mpi.finish()
        elif self._mpi:
            sys.stdout.flush()
            self._mpi.abort(EXIT_FAILED)


def _finish(job: JoinedJob) -> None:
    """At exit, and not before, so that a script can train more than once."""
    job.finish()
