"""The life of every rank but 0: do what rank 0 sends until it says stop."""

import collections
import socket
import time
from collections.abc import Callable

from es_controller.errors import RankLostError, RunError
from es_controller.pool import messages
from es_controller.pool.board import Board
from es_controller.pool.messages import Job, Link
from es_controller.pool.runner import Runner, nap
from es_controller.pool.vigil import Vigil, startup_timeout
from es_controller.tasks.base import Batch
from es_controller.versions import versions


class _Dismissed(BaseException):
    pass


class Worker:
    def __init__(self, link: Link, board: Board, stop_signal: Callable[[], int]) -> None:
        self._link, self._board, self._stop_signal = link, board, stop_signal
        self._inbox: collections.deque[messages.Setup | Job] = collections.deque()
        self._clock = Vigil()
        self._heard, self._patience = 0.0, startup_timeout()
        self._signal_passed_on = False
        self._runner: Runner
        self._batch: Batch

    def serve(self) -> None:
        try:
            while True:
                try:
                    self._handle(self._next())
                except RankLostError:
                    raise
                except RunError as error:
                    self._link.send(0, messages.Failed(str(error), error.details))
                    while True:
                        self._next()
        except _Dismissed:
            self._link.send(0, messages.Bye())

    def _handle(self, message: messages.Setup | Job) -> None:
        if isinstance(message, messages.Setup):
            self._link.send(0, messages.Hello(socket.gethostname(), versions()))
            self._runner = Runner(self._link.rank, message.spec, self._board, self._pulse, messages.PULSE_SECONDS)
            self._link.send(0, messages.Ready())
            return
        self._batch = message.batch or self._batch
        self._batch.vectors |= message.vectors
        self._batch.scenes |= message.scenes
        self._link.send(0, self._runner.run(self._batch, message.episodes))

    def _next(self) -> messages.Setup | Job:
        began = time.monotonic()
        self._listen()
        while not self._inbox:
            nap(time.monotonic() - began)
            self._listen()
        return self._inbox.popleft()

    def _pulse(self) -> None:
        self._link.send(0, messages.Pulse(self._runner.seed, time.monotonic() - self._runner.episode_began))
        self._listen()

    def _listen(self) -> None:
        now = self._clock.now()
        for _, message in self._link.receive():
            self._heard = now
            if isinstance(message, messages.Stop):
                raise _Dismissed
            if isinstance(message, messages.Ping):
                self._patience = message.patience
            else:
                self._inbox.append(message)
        if now - self._heard > self._patience:
            silence = f"{now - self._heard:.0f} s"
            raise RankLostError(
                f"Rank {self._link.rank} on {socket.gethostname()} has not heard from rank 0 for {silence}."
            )
        if not self._signal_passed_on and (number := self._stop_signal()):
            self._signal_passed_on = True
            self._link.send(0, messages.Signalled(number))
