"""Running as the ranks of the user's own mpirun or srun. Nobody can relaunch them, so a failure ends all at once."""

import atexit
import os
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from es_controller.console import Console
from es_controller.errors import EXIT_FAILED, RankLostError, UsageError, exit_code_after
from es_controller.events import Ending
from es_controller.launcher import ranks
from es_controller.launcher.scheduler import Placement
from es_controller.launcher.signals import StopRequest
from es_controller.mission import Mission
from es_controller.pool.board import Board
from es_controller.pool.messages import Alone
from es_controller.pool.pool import Pool
from es_controller.pool.worker import Worker


class Joined:
    """Rank 0's handle on the job. Create it on every rank; it returns on the others when the work is done."""

    restarts = 0

    def __init__(self, place: Placement, stop: StopRequest) -> None:
        self.workers, self.launcher = place.size, place.launcher
        self.leads = place.rank == 0
        self._orderly = True
        self.on_stuck: Callable[[Ending], None] = lambda ending: None
        try:
            self._mpi = ranks.connect(place, print) if place.size > 1 else None
        except UsageError as error:
            # Rank 0 reports a mismatch. Only a rank that lacks MPI altogether knows something that it does not.
            if self.leads or "cannot be loaded" in str(error):
                raise
            return
        atexit.unregister(_finish)
        atexit.register(_finish, self)
        if self.leads:
            self._pool = Pool(self._mpi or Alone(), Board(None), stop)
            return
        assert self._mpi
        try:
            Worker(self._mpi, Board(None), stop).serve()
        except RankLostError as error:
            self.abort(Ending.after(error))
        except Exception as error:
            self.abort(
                Ending(error=f"{type(error).__name__} on rank {place.rank}: {error}", details=traceback.format_exc())
            )

    def run(self, mission: Mission, console: Console) -> Ending:
        def give_up(trouble: BaseException) -> None:
            ending = ranks.wind_up(mission, trouble)
            self.on_stuck(ending)
            self.abort(ending)

        self._pool.give_up = give_up
        return ranks.lead(mission, self._pool, console, restarts=0)

    def dismiss(self) -> None:
        self._orderly = self._pool.close()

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


def _finish(job: Joined) -> None:
    """At exit, and not before, so that a script can train more than once."""
    job.finish()
