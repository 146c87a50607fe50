"""The program of a rank that the supervisor starts: `python -m es_controller.launcher.forked SCRATCH`."""

import contextlib
import dataclasses
import faulthandler
import json
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from es_controller.core.events import Ending, Reply
from es_controller.errors import EXIT_FAILED, RankLostError, UsageError
from es_controller.evaluators.mpi.board import PROCESS, REPLY, Board
from es_controller.launcher import janitor
from es_controller.launcher.scheduler import placement
from es_controller.launcher.scratch import Scratch
from es_controller.launcher.signals import StopRequest, catching_stop_signals

_REPLY_POLL_SECONDS = 0.0002


class EventPipe:
    """The listener of a supervised rank 0: a line of JSON for each call."""

    def __init__(self, path: Path, board: Board) -> None:
        self._pipe, self._board = path.open("w"), board

    def say(self, line: str) -> None:
        self.send("say", line)

    def warn(self, line: str) -> None:
        self.send("warn", line)

    def status(self, text: str, done: float, seconds_left: float | None) -> None:
        self.send("status", text, done, seconds_left)

    def measured(self, figures: dict[str, float | None]) -> None:
        self.send("measured", figures)

    def saved(self, mark: int) -> None:
        self.send("saved", mark)

    def call_back(self, row: dict[str, float | None]) -> Reply:
        self._board.shared[REPLY] = 0
        self.send("call_back", row)
        while not self._board.shared[REPLY]:
            time.sleep(_REPLY_POLL_SECONDS)
        return Reply(int(self._board.shared[REPLY]))

    def end(self, ending: Ending) -> None:
        self.send("ending", dataclasses.asdict(ending))

    def send(self, *event: Any) -> None:
        print(json.dumps(event), file=self._pipe, flush=True)


def _report_to_supervisor(scratch: Scratch, rank: int) -> Board:
    """A rank on another host has no scratch folder; rank 0 watches over it."""
    if not scratch.board.exists():
        return Board(None)
    board = Board(scratch.board, rank)
    board.own[PROCESS] = os.getpid()
    output = os.open(scratch.output, os.O_WRONLY)  # keeps what the environment prints apart from mpirun's noise
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable(os.open(scratch.crash_report(rank), os.O_WRONLY | os.O_CREAT | os.O_TRUNC), all_threads=False)
    with contextlib.suppress(OSError):  # short of memory, the kernel should kill a rank and not the supervisor
        Path("/proc/self/oom_score_adj").write_text("500")
    return board


def main(scratch: Scratch, alone: bool, stop: StopRequest) -> None:
    place = None if alone else placement()
    rank = place.rank if place else 0
    board = _report_to_supervisor(scratch, rank)

    from es_controller.evaluators.mpi.evaluator import MpiEvaluator
    from es_controller.evaluators.mpi.messages import Alone
    from es_controller.evaluators.mpi.worker import Worker
    from es_controller.launcher import ranks

    if rank:
        assert place
        with contextlib.suppress(UsageError):  # rank 0 says it
            link = ranks.connect(place, print)
            janitor.note_shared_files(os.getpid(), scratch.path)
            try:
                Worker(link, board, stop).serve()
            except RankLostError:
                os._exit(EXIT_FAILED)
            link.finish()
        return

    events = EventPipe(scratch.events, board)
    try:
        mpi = ranks.connect(place, events.say) if place else None
    except UsageError as error:
        events.end(Ending.after(error))
        return
    janitor.note_shared_files(os.getpid(), scratch.path)
    workload, restarts = pickle.loads(scratch.workload.read_bytes())

    def leave(ending: Ending) -> NoReturn:
        events.end(ending)
        os._exit(0)

    evaluator = MpiEvaluator(mpi or Alone(), board, stop)
    events.end(ranks.lead(workload, evaluator, events, restarts, on_stuck=leave))
    if evaluator.close():
        events.send("all_left")
        if mpi:
            mpi.finish()


if __name__ == "__main__":
    with catching_stop_signals() as stop_request:
        main(Scratch(Path(sys.argv[1])), "--alone" in sys.argv, stop_request)
    sys.stdout.flush()
    os._exit(0)  # the supervisor picks the exit code; mpirun would only add noise to another
