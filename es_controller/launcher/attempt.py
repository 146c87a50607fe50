"""One launch of the ranks, watched until it ends, dies or hangs."""

import signal
import socket
from dataclasses import dataclass, field
from typing import Any

import psutil

from es_controller.core.events import Ending
from es_controller.launcher.forked import crash_report
from es_controller.launcher.signals import StopRequest
from es_controller.processes.board import BEATS, PATIENCE, PROCESS, SEED, STOP
from es_controller.processes.child import Child
from es_controller.support.clock import awake_seconds
from es_controller.ui.console import Console

_POLL_SECONDS = 0.05
_FROZEN_SECONDS = 5.0  # for a rank to stay stopped by SIGSTOP
_STOP_SECONDS = 10.0  # to save after a signal
_EXIT_SECONDS, _EXIT_AFTER_A_SIGNAL = 4.0, 0.5  # for the ranks to leave once the outcome is known
_LAUNCHER_LINES = 30


@dataclass
class RankFailure:
    """An attempt that ended by a death or a hang."""

    message: str
    details: str = ""
    seeds: set[int] = field(default_factory=set)  # of the episodes that may be the cause
    started: bool = True  # whether all ranks got as far as running


class Attempt:
    def __init__(self, ranks: Child, console: Console, stop: StopRequest, start_limit: float) -> None:
        self._ranks, self._board, self._console, self._stop = ranks, ranks.board, console, stop
        self._began = awake_seconds()
        self._ending: Ending | None = None
        self._all_left = False
        self._launcher_output: list[str] = []
        self._first_dead: dict[int, int] = {}  # the seed that each was on, by rank
        self._seeds_since: dict[int, tuple[int, float]] = {}  # by rank: its seed, and when that was first seen
        self._since: dict[object, float] = {}
        self._start_limit = start_limit
        self.launch_seconds = 0.0  # until all ranks were connected
        self.saved_marks: list[int] = []

    def watch(self) -> Ending | RankFailure:
        ranks = self._ranks
        while True:
            exit_code = ranks.process.poll()
            unread = Child.wait_for_news([ranks], 0 if exit_code is not None else _POLL_SECONDS)
            for line in ranks.output.lines():
                self._console.say(line.rstrip("\r"))
            for message in ranks.messages():
                self._handle(*message)
            self._launcher_output = [*self._launcher_output, *ranks.launcher_output.lines()][-_LAUNCHER_LINES:]
            self._board.shared[STOP] = self._stop()

            if (ending := self._ending) and self._all_left and ranks.may_stay:  # they wait, and do not exit
                ranks.has_done_well = not (ending.error or ending.signal_number or self._stop())
                return self._outcome(exit_code)
            hang = self._inspect_ranks()
            exited = exit_code is not None and (not unread or self._lasted("exit", True, 1.0))
            to_leave = _EXIT_AFTER_A_SIGNAL if self._stop() else _EXIT_SECONDS
            if exited or (self._ending and (self._ending.rank_lost or self._lasted("ending", True, to_leave))):
                return self._outcome(exit_code)
            impatient = self._stop.count > 1 and self._stop() == signal.SIGINT
            if self._stop() and (
                impatient or not self._board.shared[BEATS] or self._lasted("stop", True, _STOP_SECONDS)
            ):
                return self._ending or Ending(signal_number=self._stop())
            if hang and not self._ending:
                return hang

    def _handle(self, kind: str, *arguments: Any) -> None:
        if kind == "end":
            (self._ending,) = arguments
        elif kind == "all_left":
            self._all_left = True
        elif kind == "saved":
            self.saved_marks += arguments
        elif kind == "call_back":
            self._ranks.send(self._console.call_back(*arguments))
        else:
            getattr(self._console, kind)(*arguments)

    def _lasted(self, what: object, holds: bool, seconds: float) -> bool:
        """Whether something has held at every look for this long."""
        now = awake_seconds()
        if not holds:
            self._since.pop(what, None)
        return holds and now - self._since.setdefault(what, now) > seconds

    def _inspect_ranks(self) -> RankFailure | None:
        """Note who died first, and find the hangs that rank 0 cannot: its own, and before it is up."""
        dead = {}
        for rank, slot in enumerate(self._board.ranks):
            if self._seeds_since.get(rank, (None,))[0] != slot[SEED]:
                self._seeds_since[rank] = int(slot[SEED]), awake_seconds()
            if slot[PROCESS]:
                status = _status(int(slot[PROCESS]))
                if status == psutil.STATUS_ZOMBIE:
                    dead[rank] = int(slot[SEED])
                if self._lasted(("frozen", rank), status == psutil.STATUS_STOPPED, _FROZEN_SECONDS):
                    return RankFailure(f"{_name(rank)} is frozen (stopped by a signal).")
        self._first_dead = self._first_dead or dead

        if not self._board.shared[BEATS]:
            is_late = awake_seconds() - self._began > self._start_limit
            return self._failed_start(f"did not start within {self._start_limit:.0f} s") if is_late else None
        self.launch_seconds = self.launch_seconds or awake_seconds() - self._began
        if not self._ranks.hangs:
            return None
        seed, patience = int(self._board.ranks[0][SEED]), self._board.shared[PATIENCE]
        return RankFailure(f"{_name(0)} has not answered for {patience} s.", seeds={seed} - {-1})

    def _outcome(self, exit_code: int | None) -> Ending | RankFailure:
        ending = self._ending
        if ending and ending.rank_lost:
            return RankFailure(str(ending.error), seeds=self._stuck_seeds)
        # When a rank dies, mpirun sends SIGTERM to the others. That is no request to stop.
        collateral = ending and ending.signal_number == signal.SIGTERM and not self._all_left
        if ending and (self._stop() or not collateral):
            return ending
        if self._stop():
            return Ending(signal_number=self._stop())
        if not self._board.shared[BEATS] and not self._first_dead:
            return self._failed_start(f"did not start (exit code {exit_code})")
        return self._death(exit_code)

    @property
    def _stuck_seeds(self) -> set[int]:
        """Of the episodes that are still under way, the one that began first."""
        under_way = [(since, seed) for seed, since in self._seeds_since.values() if seed != -1]
        return {seed for _, seed in sorted(under_way)[:1]}

    def _failed_start(self, what: str) -> RankFailure:
        missing = [str(rank) for rank, slot in enumerate(self._board.ranks) if not slot[PROCESS]]
        who = f"{'Ranks' if len(missing) > 1 else 'Rank'} {', '.join(missing[:8])}" if missing else "MPI"
        return RankFailure(f"{who} {what}.", "\n".join(self._launcher_output), started=False)

    def _death(self, exit_code: int | None) -> RankFailure:
        for rank, slot in enumerate(self._board.ranks):
            report = crash_report(self._ranks.folder, rank)
            if report.exists() and (text := report.read_text().strip()):
                cause = text.splitlines()[0].removeprefix("Fatal Python error: ")
                return RankFailure(f"{_name(rank)} crashed: {cause}.", text, {int(slot[SEED])} - {-1})
        who = _name(next(iter(self._first_dead))) if len(self._first_dead) == 1 else "A rank"
        killed = exit_code in (-signal.SIGKILL, signal.SIGKILL, 128 + signal.SIGKILL)
        how = "was killed" if killed else f"ended unexpectedly (exit code {exit_code})"
        return RankFailure(f"{who} {how}.", "\n".join(self._launcher_output), set(self._first_dead.values()) - {-1})


def _name(rank: int) -> str:
    return f"Rank {rank} on {socket.gethostname()}"


def _status(process_id: int) -> str:
    try:
        return psutil.Process(process_id).status()
    except psutil.Error:
        return psutil.STATUS_ZOMBIE
