"""One launch of the ranks, watched until it ends, dies or hangs."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
from dataclasses import dataclass, field

import psutil

from es_controller.core.clock import awake_seconds
from es_controller.core.events import Ending
from es_controller.evaluators.mpi.board import BEATS, PATIENCE, PROCESS, REPLY, SEED, STOP, Board
from es_controller.launcher import janitor
from es_controller.launcher.pausing import pausing_together
from es_controller.launcher.scratch import Scratch
from es_controller.launcher.signals import StopRequest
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


class _Lines:
    """Whole lines from a pipe, without blocking."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._rest = b""
        os.set_blocking(descriptor, False)

    def read(self) -> list[str]:
        with contextlib.suppress(BlockingIOError):
            self._rest += os.read(self.descriptor, 1 << 20)
        *lines, self._rest = self._rest.split(b"\n")
        return [line.decode(errors="replace") for line in lines]

    def read_to_the_end(self) -> list[str]:
        """With a last line that has no newline."""
        return [*self.read(), *filter(None, [self._rest.decode(errors="replace")])]


class Attempt:
    def __init__(self, scratch: Scratch, ranks: int, console: Console, stop: StopRequest, start_limit: float) -> None:
        self._scratch, self._console, self._stop = scratch, console, stop
        self._board = Board.create(scratch.board, ranks)
        self._began = awake_seconds()
        self._ending: Ending | None = None
        self._all_left = False
        self._launcher_output: list[str] = []
        self._first_dead: dict[int, int] = {}  # the seed that each was on, by rank
        self._since: dict[object, float] = {}
        self._start_limit = start_limit
        self.launch_seconds = 0.0  # until all ranks were connected
        self.saved_marks: list[int] = []

    def run(self, command: list[str], environment: dict[str, str]) -> Ending | RankFailure:
        with contextlib.ExitStack() as stack:
            pipes = []
            for path in (self._scratch.events, self._scratch.output):
                path.unlink(missing_ok=True)
                os.mkfifo(path)
                pipes.append(_Lines(os.open(path, os.O_RDWR)))
                stack.callback(os.close, pipes[-1].descriptor)
            reading, writing = os.pipe()
            pipes.append(_Lines(reading))
            stack.callback(os.close, reading)
            stack.callback(os.close, writing)
            # In a session of its own, as mpirun answers Ctrl-C by killing the ranks before they can save.
            process = subprocess.Popen(
                command,
                env=environment | {janitor.MARKER: str(self._scratch.path)},
                stdin=subprocess.DEVNULL,
                stdout=writing,
                stderr=writing,
                start_new_session=True,
            )
            try:
                with pausing_together(self._scratch.path, process.pid, forwards="--host" in command):
                    return self._watch(process, *pipes)
            finally:
                janitor.end_processes(self._scratch.path)
                for line in pipes[1].read_to_the_end():
                    self._console.say(line)
                process.kill()
                process.wait()

    def _watch(
        self, process: subprocess.Popen, events: _Lines, output: _Lines, launcher: _Lines
    ) -> Ending | RankFailure:
        while True:
            exit_code = process.poll()
            descriptors = [pipe.descriptor for pipe in (events, output, launcher)]
            unread = select.select(descriptors, [], [], 0 if exit_code is not None else _POLL_SECONDS)[0]
            for line in output.read():
                self._console.say(line.rstrip("\r"))
            for line in events.read():
                self._handle(*json.loads(line))
            self._launcher_output = [*self._launcher_output, *launcher.read()][-_LAUNCHER_LINES:]
            self._board.shared[STOP] = self._stop()

            hang = self._inspect_ranks()
            exited = exit_code is not None and (not unread or self._lasted("exit", True, 1.0))
            to_leave = _EXIT_AFTER_A_SIGNAL if self._stop() else _EXIT_SECONDS
            if self._ending and (self._ending.rank_lost or self._lasted("ending", True, to_leave)):
                return self._verdict(exit_code)
            if exited:
                return self._verdict(exit_code)
            impatient = self._stop.count > 1 and self._stop() == signal.SIGINT
            if self._stop() and (
                impatient or not self._board.shared[BEATS] or self._lasted("stop", True, _STOP_SECONDS)
            ):
                return self._ending or Ending(signal_number=self._stop())
            if hang and not self._ending:
                return hang

    def _handle(self, kind: str, *arguments: object) -> None:
        if kind == "ending":
            self._ending = Ending(**arguments[0])  # type: ignore[arg-type]
        elif kind == "all_left":
            self._all_left = True
        elif kind == "saved":
            self.saved_marks.append(arguments[0])  # type: ignore[arg-type]
        elif kind == "call_back":
            self._board.shared[REPLY] = self._console.call_back(arguments[0])  # type: ignore[arg-type]
            self._since.pop("silence", None)  # the callback's time is no hang of rank 0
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
            if slot[PROCESS]:
                status = _status(int(slot[PROCESS]))
                if status == psutil.STATUS_ZOMBIE:
                    dead[rank] = int(slot[SEED])
                if self._lasted(("frozen", rank), status == psutil.STATUS_STOPPED, _FROZEN_SECONDS):
                    return RankFailure(f"{_name(rank)} is frozen (stopped by a signal).")
        self._first_dead = self._first_dead or dead

        beats, patience = (int(self._board.shared[cell]) for cell in (BEATS, PATIENCE))
        if self._since.setdefault("beats", beats) != beats:
            self._since["beats"] = beats
            self.launch_seconds = self.launch_seconds or awake_seconds() - self._began
            self._since.pop("silence", None)
        if not self._lasted("silence", True, patience if beats else self._start_limit):
            return None
        if not beats:
            return self._failed_start(f"did not start within {self._start_limit:.0f} s")
        seed = int(self._board.ranks[0][SEED])
        return RankFailure(f"{_name(0)} has not answered for {patience} s.", seeds={seed} - {-1})

    def _verdict(self, exit_code: int | None) -> Ending | RankFailure:
        ending = self._ending
        if ending and ending.rank_lost:
            running = {int(slot[SEED]) for slot in self._board.ranks}
            return RankFailure(str(ending.error), seeds=running - {-1})
        # When a rank dies, mpirun sends SIGTERM to the others. That is no request to stop.
        collateral = ending and ending.signal_number == signal.SIGTERM and not self._all_left
        if ending and (self._stop() or not collateral):
            return ending
        if self._stop():
            return Ending(signal_number=self._stop())
        if not self._board.shared[BEATS] and not self._first_dead:
            return self._failed_start(f"did not start (exit code {exit_code})")
        return self._death(exit_code)

    def _failed_start(self, what: str) -> RankFailure:
        missing = [str(rank) for rank, slot in enumerate(self._board.ranks) if not slot[PROCESS]]
        who = f"{'Ranks' if len(missing) > 1 else 'Rank'} {', '.join(missing[:8])}" if missing else "MPI"
        return RankFailure(f"{who} {what}.", "\n".join(self._launcher_output), started=False)

    def _death(self, exit_code: int | None) -> RankFailure:
        for rank, slot in enumerate(self._board.ranks):
            report = self._scratch.crash_report(rank)
            if report.exists() and (text := report.read_text().strip()):
                report.unlink()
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
