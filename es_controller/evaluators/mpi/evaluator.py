"""Rank 0's main thread: it starts the workers, has the dispatcher share out each batch, and runs a share itself."""

import contextlib
import pickle
import time
from collections.abc import Callable
from typing import Any

from es_controller.config.options import startup_timeout
from es_controller.core.evaluator import OnProgress, ignore_progress
from es_controller.core.problem import Batch, Job, Outcomes
from es_controller.errors import RankLostError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.clock import ANSWER_SECONDS, STUCK_SECONDS, nap
from es_controller.evaluators.mpi.dispatcher import Dispatcher
from es_controller.evaluators.mpi.groups import groups_among
from es_controller.evaluators.mpi.messages import Link
from es_controller.evaluators.mpi.roster import Roster
from es_controller.evaluators.mpi.sharing import Sharing
from es_controller.evaluators.mpi.watchdog import Watchdog, never_ready
from es_controller.evaluators.runner import Runner
from es_controller.evaluators.workload import Workload
from es_controller.processes.board import Board
from es_controller.support.boundary import hiding_the_mpi_job
from es_controller.support.clock import awake_seconds

_CHECK_IN_ALONE_SECONDS = 0.02
_MENTION_LATE_RANKS_AFTER = 15.0


class MpiEvaluator:
    def __init__(self, link: Link, board: Board, stop_signal: Callable[[], int]) -> None:
        self.workers = link.size
        self._roster = Roster(range(link.size), groups_among(link.size))
        self._dispatcher, self._sharing = Dispatcher(link, self._roster), Sharing(link.size)
        self._watchdog = Watchdog(self._dispatcher, self._roster, board, stop_signal)
        self._lock = self._watchdog.lock
        interval = ANSWER_SECONDS if link.size > 1 else _CHECK_IN_ALONE_SECONDS
        self._board, self._runner = board, Runner(0, self._check_in, interval, self._show_seed)
        self._boundary = contextlib.ExitStack()
        self._on_progress: OnProgress = ignore_progress
        self._own_episodes = 0  # of the batch under way
        self._began = awake_seconds()

    def start(self, workload: Workload, say: Callable[[str], None], give_up: Callable[[BaseException], None]) -> None:
        """Every rank prepares the problem and reports its versions before any work goes out."""
        self._roster.episode_timeout = workload.episode_timeout
        problem = pickle.dumps(workload.problem)
        self._boundary.enter_context(hiding_the_mpi_job())
        self._watchdog.start(workload.deadline, give_up)
        with self._lock:
            self._dispatcher.tell_all(messages.Setup(problem, workload.episode_timeout))
        with self._watchdog.main_thread_at_work():
            self._runner.prepare(problem)
        self._await_workers(say)
        self._roster.own.ready = True
        self._began = awake_seconds()

    def evaluate(
        self, batch: Batch, on_progress: OnProgress = ignore_progress, meanwhile: Callable[[], None] | None = None
    ) -> Outcomes:
        schedule, dispatcher = self._sharing.schedule(batch, self._runner.problem), self._dispatcher
        self._own_episodes, self._on_progress, aside_seconds = 0, on_progress, 0.0
        if schedule.ranks > 1:
            self._check()
        elif meanwhile:  # nobody waits for a job
            meanwhile()
            meanwhile = None
        with self._lock:
            dispatcher.begin(schedule)
            numbers = range(0) if meanwhile else dispatcher.take_own(awake_seconds())
            dispatcher.supply_all(awake_seconds())
        if meanwhile:
            began = time.monotonic()
            meanwhile()
            aside_seconds = time.monotonic() - began
            with self._lock:
                numbers = dispatcher.take_own(awake_seconds())
        while numbers:
            with self._watchdog.main_thread_at_work():
                done = self._runner.run(Job(schedule.batch, numbers))
            with self._lock:
                dispatcher.record(0, done, awake_seconds())
                self._own_episodes += len(numbers)
                numbers = dispatcher.take_own(awake_seconds())
            self._check()
        began = time.monotonic()
        while schedule.unfinished:
            nap(time.monotonic() - began)
            self._check()
        work = [each for _, each in self._roster.work_by_rank()] if schedule.ranks > 1 else [self._roster.own.work]
        self._sharing.note(batch, work, aside_seconds)
        with self._lock:
            dispatcher.schedule, finished = None, schedule.collect()
        assert finished, "a batch has episodes"
        return finished[1]

    def ranks(self) -> list[dict[str, Any]]:
        seconds = awake_seconds() - self._began
        return [work.report(host, seconds) for host, work in self._roster.work_by_rank()]

    def close(self) -> bool:
        """Dismiss the workers. False if one did not answer, so that MPI cannot be ended in order."""
        self._watchdog.stop()
        self._runner.close()
        self._boundary.close()
        with self._lock:
            if isinstance(self._watchdog.trouble, RankLostError):
                return False
            self._dispatcher.tell_all(messages.Stop())
            began = time.monotonic()
            while not self._dispatcher.all_have_left():
                if time.monotonic() - began > STUCK_SECONDS:
                    return False
                nap(0.01)
        return True

    def _await_workers(self, say: Callable[[str], None]) -> None:
        began, timeout, mentioned = awake_seconds(), startup_timeout(), False
        while late := [str(worker) for rank, worker in self._roster.ranks.items() if rank and not worker.ready]:
            waited = awake_seconds() - began
            names = ", ".join(late) if len(late) <= 8 else f"{', '.join(late[:8])} and more"
            if waited > timeout:
                raise never_ready(names)
            if not mentioned and waited > min(_MENTION_LATE_RANKS_AFTER, timeout / 2):
                say(f"Waiting for {names} to get ready.")
                mentioned = True
            nap(waited)
            self._check()

    def _show_seed(self, seed: int) -> None:
        self._roster.own.seed = seed
        self._board.show_seed(seed)

    def _check_in(self) -> None:
        with self._lock:
            age = awake_seconds() - self._runner.episode_began
            self._roster.hear(self._roster.own, self._runner.seed, awake_seconds(), age)
        self._check()

    def _check(self) -> None:
        self._watchdog.check()
        if schedule := self._dispatcher.schedule:
            episodes = schedule.batch.episodes
            # The others report only whole jobs, so each is taken to be as far as this rank is.
            likely = min((self._own_episodes + self._runner.finished) * schedule.ranks, episodes - 1)
            self._on_progress(max(episodes - schedule.unfinished + self._runner.finished, likely), episodes)
