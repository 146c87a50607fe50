"""The program of a rank that the supervisor starts."""

import contextlib
import faulthandler
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from es_controller.core.events import Ending, Reply
from es_controller.errors import EXIT_FAILED, RankLostError, UsageError
from es_controller.launcher.scheduler import placement
from es_controller.launcher.signals import StopRequest, catching_stop_signals
from es_controller.processes import janitor
from es_controller.processes.board import PROCESS, Board
from es_controller.processes.child import Parent
from es_controller.processes.keeping import serve


class _RemoteListener:
    """That of a supervised rank 0. The supervisor makes each call on its own console."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self._parent.send((method, *arguments))

    def call_back(self, row: dict[str, float | None]) -> Reply:
        self._parent.send(("call_back", row))
        return self._parent.receive()


def crash_report(folder: Path, rank: int) -> Path:
    return folder / f"crash-{rank}"


def _report_to_supervisor(parent: Parent, rank: int) -> Board:
    """A rank on another host does not share its folder; rank 0 watches over it."""
    if not parent.folder.exists():
        return Board(None)
    board = parent.board(rank)
    board.own[PROCESS] = os.getpid()
    parent.redirect_output()  # keeps what the environment prints apart from mpirun's noise
    faulthandler.enable(os.open(crash_report(parent.folder, rank), os.O_WRONLY | os.O_CREAT), all_threads=False)
    with contextlib.suppress(OSError):  # short of memory, the kernel should kill a rank and not the supervisor
        Path("/proc/self/oom_score_adj").write_text("500")
    return board


def _run(parent: Parent, stop: StopRequest) -> None:
    place = placement() if parent.ranks > 1 else None
    rank = place.rank if place else 0
    board, supervisor = _report_to_supervisor(parent, rank), _RemoteListener(parent)

    from es_controller.evaluators.mpi.evaluator import MpiEvaluator
    from es_controller.evaluators.mpi.messages import Alone
    from es_controller.evaluators.mpi.worker import Worker
    from es_controller.launcher import ranks

    try:
        mpi = ranks.connect(place, supervisor.say) if place else None
    except UsageError as error:
        if not rank:
            supervisor.end(Ending.after(error))
        return
    janitor.note_shared_files(os.getpid(), parent.folder.parent)

    def leave(ending: Ending) -> NoReturn:
        supervisor.end(ending)
        os._exit(0)

    def work() -> bool:
        """Whether all ranks have come to the end in order."""
        if mpi and rank:
            try:
                Worker(mpi, board, stop).serve()
            except RankLostError:
                os._exit(EXIT_FAILED)
            return True
        (workload, restarts), evaluator = parent.receive(), MpiEvaluator(mpi or Alone(), board, stop)
        supervisor.end(ranks.lead(workload, evaluator, supervisor, restarts, on_stuck=leave))
        if is_orderly := evaluator.close():
            supervisor.all_left()
        return is_orderly

    if serve(parent, work, stop) and mpi:
        mpi.finish()


def main(parent: Parent) -> None:
    with catching_stop_signals() as stop:
        _run(parent, stop)
    sys.stdout.flush()
    os._exit(0)  # the supervisor picks the exit code; mpirun would only add noise to another
