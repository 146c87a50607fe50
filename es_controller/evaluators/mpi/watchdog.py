"""Keeps rank 0 attentive while its main thread runs episodes.

A second thread sleeps most of the time. It lets the dispatcher answer the workers, and it notices a signal, the
deadline, and any rank that hangs, this one included. The main thread learns of these when it calls `check`.
"""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

from es_controller.config.options import startup_timeout
from es_controller.errors import Interrupted, RunError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.clock import ANSWER_SECONDS, STUCK_SECONDS
from es_controller.evaluators.mpi.dispatcher import Dispatcher
from es_controller.evaluators.mpi.roster import Roster
from es_controller.processes.board import BEATS, PATIENCE, STOP, Board
from es_controller.support.clock import awake_seconds

_STUCK_AFTER_A_SIGNAL = 0.5

_STAND_BY_SECONDS, _WATCH_SECONDS, _PING_SECONDS = 0.02, 0.1, 2.0
_ALERT_SECONDS = 0.2


def never_ready(ranks: str) -> RunError:
    return RunError(
        f"Gave up waiting for {ranks} after {startup_timeout():.0f} s. Check that the environment can be made "
        "there, or allow more seconds with ES_CONTROLLER_STARTUP_TIMEOUT."
    )


class Watchdog:
    def __init__(self, dispatcher: Dispatcher, roster: Roster, board: Board, stop_signal: Callable[[], int]) -> None:
        self._dispatcher, self._roster, self._board, self._stop_signal = dispatcher, roster, board, stop_signal
        self.lock = threading.Lock()  # guards the dispatcher and the roster
        self.trouble: BaseException | None = None  # the first
        self._deadline: float | None = None
        self._trouble_since = self._watched = self._pinged = self._checked = self._alert_until = 0.0
        self._patience_told = self._ready_by = math.inf
        self._stopped, self._taking_over, self._at_work = threading.Event(), threading.Lock(), False

    def start(self, deadline: float | None, give_up: Callable[[BaseException], None]) -> None:
        """`give_up` is called from the second thread if the main one is stuck. It must end the process."""
        self._deadline, self._ready_by = deadline, awake_seconds() + startup_timeout()
        self._board.shared[PATIENCE] = self._patience  # a hang that holds the GIL may come before the first beat
        threading.Thread(target=self._keep_watch, args=(give_up,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @contextlib.contextmanager
    def main_thread_at_work(self) -> Iterator[None]:
        """Only in the user's code can it be stuck, and only then does the second thread save the run in its place."""
        self._at_work = True
        try:
            yield
        finally:
            with self._taking_over:
                self._at_work = False

    def check(self) -> None:
        """Raise what went wrong elsewhere, or the request to stop."""
        self._checked = time.monotonic()
        with self.lock:
            self._poll()
        if self.trouble:
            raise self.trouble

    @property
    def _patience(self) -> float:
        return (self._roster.patience if self._roster.own.ready else startup_timeout()) + 2 * STUCK_SECONDS

    def _keep_watch(self, give_up: Callable[[BaseException], None]) -> None:
        while not self._stopped.wait(self._interval()):
            with self.lock:
                if self._stopped.is_set():
                    return
                self._poll()
            allowed = _STUCK_AFTER_A_SIGNAL if isinstance(self.trouble, Interrupted) else STUCK_SECONDS
            with self._taking_over:
                if self.trouble and self._at_work and awake_seconds() - self._trouble_since > allowed:
                    give_up(self.trouble)

    def _interval(self) -> float:
        """Each wake takes the GIL from the episodes, so stand by while the main thread does the polling itself."""
        if not self._roster.workers:
            return _WATCH_SECONDS
        now = time.monotonic()
        if self._dispatcher.schedule and now - self._checked > _STAND_BY_SECONDS / 2:
            self._alert_until = now + _ALERT_SECONDS  # one slow step suggests more
        return ANSWER_SECONDS if now < self._alert_until else _STAND_BY_SECONDS

    def _poll(self) -> None:
        now = awake_seconds()
        try:
            self._dispatcher.receive(now)
            if number := self._stop_signal() or int(self._board.shared[STOP]):
                raise Interrupted(number)
            if now - self._watched >= _WATCH_SECONDS:
                self._watched = now
                self._look_around(now)
        except (RunError, Interrupted) as trouble:
            if not self.trouble:
                self.trouble, self._trouble_since, self._dispatcher.halted = trouble, now, True

    def _look_around(self, now: float) -> None:
        """Also shows the supervisor and the workers that this rank lives, and how long they should wait for it."""
        if self._deadline and time.time() > self._deadline:
            raise Interrupted(signal.SIGALRM)
        self._board.shared[BEATS] += 1
        self._board.shared[PATIENCE] = patience = self._patience
        if now - self._pinged > _PING_SECONDS or patience < self._patience_told / 2:
            self._pinged, self._patience_told = now, patience
            self._dispatcher.tell_all(messages.Ping(patience + _PING_SECONDS, self._roster.longest_episode))
        if self._at_work and not self._roster.own.ready and now > self._ready_by:
            raise never_ready(str(self._roster.own))
        self._roster.check_for_hangs(now)
