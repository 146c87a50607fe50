"""Handing out jobs on demand, and taking in what the workers say. It never waits, and has no lock."""

from typing import Any

from es_controller.errors import Interrupted, RankLostError, RunError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.messages import Link
from es_controller.evaluators.mpi.roster import RankStatus, Roster
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import Done


class Dispatcher:
    """Rank 0 has one, and so has the leader of each group. `now` is always from `awake_seconds`."""

    def __init__(self, link: Link, roster: Roster) -> None:
        self._link, self._roster = link, roster
        self.schedule: Schedule | None = None  # of the batch under way
        self.halted = False  # after a failure or a request to stop, no more work goes out

    def tell_all(self, message: Any) -> None:
        for worker in self._roster.workers:
            self._link.send(worker.rank, message)

    def begin(self, schedule: Schedule) -> None:
        self.schedule = schedule
        for worker in self._roster.workers:
            worker.wants_more = True

    def supply_all(self, now: float) -> None:
        for _ in range(2):  # everyone's first job before anyone's second
            for worker in self._roster.workers:
                self._supply(worker, now)

    def take_own(self, now: float) -> range:
        """The episodes of rank 0's next job, which may be none."""
        assert self.schedule
        if numbers := self.schedule.take():
            self._roster.assign(self._roster.ranks[0], self.schedule.batch.seed_of(numbers[0]), len(numbers), now)
        return numbers

    def record(self, rank: int, done: Done, now: float) -> None:
        assert self.schedule
        self.schedule.record(done.numbers, done.outcomes)
        self._roster.credit(self._roster.ranks[rank], done, now)

    def receive(self, now: float) -> None:
        """Raises what a worker reports: a failure, or a signal."""
        for rank, message in self._link.receive():
            self.handle(rank, message, now)

    def handle(self, rank: int, message: Any, now: float) -> None:
        worker = self._roster.ranks[rank]
        match message:
            case Done():
                self.record(rank, message, now)
                self._supply(worker, now)
            case messages.GroupReport():
                if message.finished and self.schedule:
                    self.schedule.record(*message.finished)
                self._roster.credit_group(worker, message, now)
                self._supply(worker, now)
            case messages.Forwarded(sender, theirs):
                self.handle(sender, theirs, now)
            case messages.Pulse(seed, episode_age):
                self._roster.hear(worker, seed, now, episode_age)
            case messages.Hello():
                self._roster.greet(worker, message)
            case messages.Ready():
                worker.ready = True
            case messages.Failed(text, traceback, rank_lost):
                raise RankLostError(text) if rank_lost else RunError(text, traceback)
            case messages.Signalled(number):
                raise Interrupted(number)

    def all_have_left(self) -> bool:
        """After a `Stop` has gone out. Anything but a farewell is of no use any more."""
        for rank, message in self._link.receive():
            self._roster.ranks[rank].left |= isinstance(message, messages.Bye)
        return all(worker.left for worker in self._roster.workers)

    def _supply(self, worker: RankStatus, now: float) -> None:
        if self.halted or not (schedule := self.schedule) or not schedule.unassigned:
            return
        if worker.wants_more if worker.group_size > 1 else len(worker.jobs) < schedule.jobs_to_queue:
            order = schedule.order_for(worker.rank, worker.group_size)
            if order.outline:
                order, worker.champions = order.without(worker.champions), set(schedule.batch.champions)
            self._roster.assign(worker, schedule.batch.seed_of(order.numbers[0]), len(order.numbers), now)
            self._link.send(worker.rank, order)
