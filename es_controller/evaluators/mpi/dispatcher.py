"""Rank 0's mail: it hands out jobs on demand and takes in what the workers say. It never waits, and has no lock."""

from typing import Any

from es_controller.errors import Interrupted, RunError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.messages import Link
from es_controller.evaluators.mpi.roster import RankStatus, Roster
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import Done


class Dispatcher:
    """`now` is always from `awake_seconds`."""

    def __init__(self, link: Link, roster: Roster) -> None:
        self._link, self._roster = link, roster
        self.schedule: Schedule | None = None  # of the batch under way
        self.halted = False  # after a failure or a request to stop, no more work goes out

    def tell_all(self, message: Any) -> None:
        for worker in self._roster.workers:
            self._link.send(worker.rank, message)

    def begin(self, schedule: Schedule, now: float) -> range:
        """Returns the episodes of rank 0's own first job."""
        self.schedule = schedule
        own = self._take_own(schedule, now)
        for _ in range(2):  # everyone's first job before anyone's second
            for worker in self._roster.workers:
                self._supply(worker, now)
        return own

    def finish_own(self, done: Done, now: float) -> range:
        """Returns the episodes of rank 0's next job, which may be none."""
        assert self.schedule
        self._record(self._roster.leader, done, now)
        return self._take_own(self.schedule, now)

    def receive(self, now: float) -> None:
        """Raises what a worker reports: a failure, or a signal."""
        for rank, message in self._link.receive():
            worker = self._roster.ranks[rank]
            match message:
                case Done():
                    self._record(worker, message, now)
                    self._supply(worker, now)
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

    def all_have_left(self) -> bool:
        """After a `Stop` has gone out. Anything but a farewell is of no use any more."""
        for rank, message in self._link.receive():
            self._roster.ranks[rank].left |= isinstance(message, messages.Bye)
        return all(worker.left for worker in self._roster.workers)

    def _record(self, status: RankStatus, done: Done, now: float) -> None:
        assert self.schedule
        self.schedule.record(done)
        self._roster.credit(status, done, now)

    def _supply(self, worker: RankStatus, now: float) -> None:
        schedule = self.schedule
        if schedule and schedule.unassigned and len(worker.jobs) < schedule.jobs_to_queue and not self.halted:
            order = schedule.order_for(worker.rank)
            self._roster.assign(worker, schedule.batch.seed_of(order.numbers[0]), now)
            self._link.send(worker.rank, order)

    def _take_own(self, schedule: Schedule, now: float) -> range:
        if numbers := schedule.take():
            self._roster.assign(self._roster.leader, schedule.batch.seed_of(numbers[0]), now)
        return numbers
