"""The life of every rank but 0: do what rank 0 sends, perhaps through the leader of a group, until it says stop."""

import collections
import contextlib
import socket
import time
from collections.abc import Callable

from es_controller.config.options import startup_timeout
from es_controller.core.problem import Job
from es_controller.errors import RankLostError, RunError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.clock import ANSWER_SECONDS, nap
from es_controller.evaluators.mpi.groups import group_of
from es_controller.evaluators.mpi.messages import JobOrder, Link
from es_controller.evaluators.mpi.relay import Relay
from es_controller.evaluators.runner import Runner
from es_controller.processes.board import Board
from es_controller.support.boundary import hiding_the_mpi_job
from es_controller.support.clock import awake_seconds, ticking
from es_controller.support.versions import versions


class _Dismissed(BaseException):
    pass


class Worker:
    def __init__(self, link: Link, board: Board, stop_signal: Callable[[], int]) -> None:
        group = group_of(link.rank, link.size)
        leads = link.rank == group[0] and len(group) > 1
        self._link: Link = Relay(link, group) if leads else link
        self._superior, self._stop_signal = 0 if link.rank == group[0] else group[0], stop_signal
        self._inbox: collections.deque[messages.Setup | JobOrder] = collections.deque()
        self._heard, self._patience = awake_seconds(), startup_timeout()
        self._signal_passed_on = False
        self._runner = Runner(
            link.rank, self._pulse, ANSWER_SECONDS if leads else messages.PULSE_SECONDS, board.show_seed
        )
        self._job: Job | None = None

    def serve(self) -> None:
        with ticking(), hiding_the_mpi_job():
            self._serve()
            self._runner.close()
        self._say(messages.Bye())

    def _serve(self) -> None:
        with contextlib.suppress(_Dismissed):
            while True:
                try:
                    self._handle(self._next())
                except RankLostError:
                    raise
                except RunError as error:
                    self._say(messages.Failed(str(error), error.details))
                    while True:
                        self._next()

    def _handle(self, message: messages.Setup | JobOrder) -> None:
        if isinstance(message, messages.Setup):
            self._say(messages.Hello(socket.gethostname(), versions()))
            self._runner.prepare(message.problem)
            self._say(messages.Ready())
            return
        self._job = message.as_job(self._job)
        self._say(self._runner.run(self._job))

    def _say(self, message: object) -> None:
        self._link.send(self._superior, message)

    def _next(self) -> messages.Setup | JobOrder:
        began = time.monotonic()
        self._listen()
        while not self._inbox:
            nap(time.monotonic() - began)
            self._listen()
        return self._inbox.popleft()

    def _pulse(self) -> None:
        self._say(messages.Pulse(self._runner.seed, awake_seconds() - self._runner.episode_began))
        self._listen()

    def _listen(self) -> None:
        now = awake_seconds()
        for _, message in self._link.receive():
            self._heard = now
            if isinstance(message, messages.Stop):
                raise _Dismissed
            if isinstance(message, messages.Ping):
                self._patience = message.patience
            else:
                self._inbox.append(message)
        if now - self._heard > self._patience:
            who, silence = f"Rank {self._link.rank} on {socket.gethostname()}", f"{now - self._heard:.0f} s"
            raise RankLostError(f"{who} has not heard from rank {self._superior} for {silence}.")
        if not self._signal_passed_on and (number := self._stop_signal()):
            self._signal_passed_on = True
            self._say(messages.Signalled(number))
