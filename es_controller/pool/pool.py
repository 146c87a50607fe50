"""Rank 0's side: hand out work on demand, and do a share of it.

Episodes run in the main thread. A second thread sleeps most of the time; it answers the workers meanwhile, and
notices when any rank hangs, this one included.
"""

import math
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from es_controller.errors import Interrupted, RankLostError, RunError
from es_controller.pool import messages
from es_controller.pool.board import BEATS, PATIENCE, STOP, Board
from es_controller.pool.messages import Link
from es_controller.pool.roster import Member, Roster
from es_controller.pool.runner import Runner, nap
from es_controller.pool.schedule import Schedule
from es_controller.pool.vigil import Vigil, startup_timeout
from es_controller.tasks.base import Batch, Outcomes
from es_controller.tasks.spec import TaskSpec

_CHECK_IN_SECONDS, _CHECK_IN_ALONE_SECONDS = 0.002, 0.02
_ANSWER_SECONDS, _STAND_BY_SECONDS, _WATCH_SECONDS, _PING_SECONDS = 0.002, 0.02, 0.1, 2.0
_ALERT_SECONDS = 0.2
_STUCK_SECONDS = 3.0  # for the main thread to notice an error, and for the workers to leave
_MENTION_LATE_RANKS_AFTER = 15.0


class Pool:
    def __init__(self, link: Link, board: Board, stop_signal: Callable[[], int]) -> None:
        self._link, self._board, self._stop_signal = link, board, stop_signal
        self._roster = Roster(link.size)
        self._own, *self._workers = self._roster.members
        self._own.host = socket.gethostname()
        self._lock = threading.Lock()
        self._clock = Vigil()
        self._schedule: Schedule | None = None
        self._runner: Runner
        self._trouble: BaseException | None = None
        self._trouble_since = self._watched = self._pinged = self._checked = self._alert_until = 0.0
        self._patience_told = math.inf
        self._closed = threading.Event()
        self._began = time.monotonic()
        self.on_progress: Callable[[int, int], None] = lambda finished, episodes: None
        # Called from the second thread when the main one is stuck. It must end the process.
        self.give_up: Callable[[BaseException], None]
        self.deadline: float | None = None  # Unix time at which to stop

    @property
    def size(self) -> int:
        return self._link.size

    def start(self, spec: TaskSpec, episode_timeout: float | None, say: Callable[[str], None]) -> None:
        """Every rank builds the task and reports its versions before any work goes out."""
        self._roster.episode_timeout = episode_timeout
        packed, timeout = pickle.dumps(spec), startup_timeout()
        threading.Thread(target=self._keep_watch, daemon=True).start()
        with self._lock:
            for worker in self._workers:
                self._link.send(worker.rank, messages.Setup(packed))
        interval = _CHECK_IN_SECONDS if self._workers else _CHECK_IN_ALONE_SECONDS
        self._runner = Runner(0, packed, self._board, self._check_in, interval)
        began, mentioned = self._clock.now(), False
        while late := [str(worker) for worker in self._workers if not worker.ready]:
            waited = self._clock.now() - began
            names = ", ".join(late[:8]) + " and more" * (len(late) > 8)
            if waited > timeout:
                raise RunError(
                    f"Gave up waiting for {names} after {timeout:.0f} s. Check that the environment can be made "
                    "there, or allow more seconds with ES_CONTROLLER_STARTUP_TIMEOUT."
                )
            if not mentioned and waited > min(_MENTION_LATE_RANKS_AFTER, timeout / 2):
                say(f"Waiting for {names} to get ready.")
                mentioned = True
            nap(waited)
            self.check()
        self._own.ready = True
        self._began = time.monotonic()

    def run(self, batch: Batch) -> Outcomes:
        if batch.size > 1 and self._workers:
            batch.scenes = {seed: scene for seed in batch.seeds if (scene := self._runner.task.scene(seed)) is not None}
        schedule = Schedule(batch, self.size)
        self.check()
        with self._lock:
            self._schedule = schedule
            episodes = self._take_own(schedule)
            for _ in range(2):  # everyone's first job before anyone's second
                for worker in self._workers:
                    self._supply(worker)
        while episodes:
            try:
                done = self._runner.run(batch, episodes)
            except BaseException:
                self._own.jobs.clear()  # so that saving the run does not look like a hang
                raise
            with self._lock:
                self._finish(self._own, done)
                episodes = self._take_own(schedule)
        began = time.monotonic()
        self.check()
        while not schedule.complete:
            nap(time.monotonic() - began)
            self.check()
        self._schedule = None
        return schedule.outcomes()

    def check(self) -> None:
        """Raise what went wrong elsewhere, or the request to stop."""
        self._checked = time.monotonic()
        with self._lock:
            self._poll()
        if self._trouble:
            raise self._trouble
        if schedule := self._schedule:
            self.on_progress(schedule.finished + self._runner.finished, schedule.batch.episodes)

    def ranks(self) -> list[dict[str, Any]]:
        return self._roster.report(time.monotonic() - self._began)

    def close(self) -> bool:
        """Dismiss the workers. False if one did not answer, so that MPI cannot be ended in order."""
        self._closed.set()
        with self._lock:
            if isinstance(self._trouble, RankLostError):
                return False
            for worker in self._workers:
                self._link.send(worker.rank, messages.Stop())
            began = time.monotonic()
            while not all(worker.left for worker in self._workers):
                if time.monotonic() - began > _STUCK_SECONDS:
                    return False
                nap(0.01)
                for rank, message in self._link.receive():
                    self._roster.members[rank].left |= isinstance(message, messages.Bye)
        return True

    def _check_in(self) -> None:
        with self._lock:
            age = time.monotonic() - self._runner.episode_began
            self._roster.hear(self._own, self._runner.seed, self._clock.now(), age)
        self.check()

    def _watch_interval(self) -> float:
        """Each wake takes the GIL from the episodes, so stand by while the main thread does the polling itself."""
        if not self._workers:
            return _WATCH_SECONDS
        now = time.monotonic()
        if self._schedule and now - self._checked > _STAND_BY_SECONDS / 2:
            self._alert_until = now + _ALERT_SECONDS  # one slow step suggests more
        return _ANSWER_SECONDS if now < self._alert_until else _STAND_BY_SECONDS

    def _keep_watch(self) -> None:
        while not self._closed.wait(self._watch_interval()):
            with self._lock:
                if self._closed.is_set():
                    return
                self._poll()
                stuck = self._own.jobs and self._clock.now() - self._trouble_since > _STUCK_SECONDS
            if self._trouble and stuck:
                self.give_up(self._trouble)

    # All below needs the lock.

    def _poll(self) -> None:
        now = self._clock.now()
        try:
            for rank, message in self._link.receive():
                self._handle(self._roster.members[rank], message, now)
            self._watch(now)
        except (RunError, Interrupted) as trouble:
            if not self._trouble:
                self._trouble, self._trouble_since = trouble, now

    def _watch(self, now: float) -> None:
        if number := self._stop_signal() or int(self._board.shared[STOP]):
            raise Interrupted(number)
        if now - self._watched < _WATCH_SECONDS:
            return
        self._watched = now
        if self.deadline and time.time() > self.deadline:
            raise Interrupted(signal.SIGALRM)
        patience = (self._roster.patience if self._own.ready else startup_timeout()) + 2 * _STUCK_SECONDS
        self._board.shared[BEATS] += 1
        self._board.shared[PATIENCE] = patience
        if now - self._pinged > _PING_SECONDS or patience < self._patience_told / 2:
            self._pinged, self._patience_told = now, patience
            for worker in self._workers:
                self._link.send(worker.rank, messages.Ping(patience + _PING_SECONDS))
        self._roster.check_for_hangs(now)

    def _handle(self, worker: Member, message: Any, now: float) -> None:
        match message:
            case messages.Done():
                self._finish(worker, message)
                self._supply(worker)
            case messages.Pulse(seed, episode_age):
                self._roster.hear(worker, seed, now, episode_age)
            case messages.Hello():
                self._roster.greet(worker, message)
            case messages.Ready():
                worker.ready = True
            case messages.Failed(text, traceback):
                raise RunError(text, traceback)
            case messages.Signalled(number):
                raise Interrupted(number)

    def _finish(self, member: Member, done: messages.Done) -> None:
        assert self._schedule
        self._schedule.record(done)
        self._roster.credit(member, done, self._clock.now())

    def _supply(self, worker: Member) -> None:
        schedule = self._schedule
        if schedule and schedule.unassigned and len(worker.jobs) < schedule.jobs_to_queue and not self._trouble:
            job = schedule.job_for(worker.rank)
            self._roster.assign(worker, schedule.batch.episode(job.episodes[0])[1], self._clock.now())
            self._link.send(worker.rank, job)

    def _take_own(self, schedule: Schedule) -> range:
        if episodes := schedule.take():
            self._roster.assign(self._own, schedule.batch.episode(episodes[0])[1], self._clock.now())
        return episodes
