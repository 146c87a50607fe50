"""The leader of a group: it takes large jobs from rank 0, shares them out, and sends the outcomes back together."""

import collections
import threading
import time
from typing import Any

from es_controller.core.problem import Job
from es_controller.errors import RankLostError
from es_controller.evaluators.mpi import messages
from es_controller.evaluators.mpi.clock import ANSWER_SECONDS, STUCK_SECONDS, nap
from es_controller.evaluators.mpi.dispatcher import Dispatcher
from es_controller.evaluators.mpi.messages import Link
from es_controller.evaluators.mpi.roster import Roster
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import Done
from es_controller.support.clock import awake_seconds


class _WithLoopback:
    """A link on which a message to oneself stays in this process."""

    def __init__(self, link: Link) -> None:
        self._link, self.rank, self.size = link, link.rank, link.size
        self.to_oneself: collections.deque[Any] = collections.deque()
        self.receive = link.receive

    def send(self, rank: int, message: Any) -> None:
        if rank == self.rank:
            self.to_oneself.append(message)
        else:
            self._link.send(rank, message)


class Relay:
    """To the leader's own `Worker` it is a link, so that worker is just one more member of the group.

    A second thread keeps the group going while that worker is in a slow step.
    """

    def __init__(self, link: Link, group: range) -> None:
        self.rank, self.size = link.rank, link.size
        self._link, self._roster = _WithLoopback(link), Roster(group, [range(rank, rank + 1) for rank in group])
        self._dispatcher, self._lock = Dispatcher(self._link, self._roster), threading.Lock()
        self._job: Job | None = None  # the last from rank 0
        self._has_asked, self._reported_at, self._polled_at = False, 0.0, 0.0
        self._has_left = False
        threading.Thread(target=self._stand_in, daemon=True).start()

    def send(self, rank: int, message: Any) -> None:
        with self._lock:
            self._from_a_member(self.rank, message, awake_seconds())
        if isinstance(message, messages.Bye):
            self._leave()

    def receive(self) -> list[tuple[int, Any]]:
        with self._lock:
            self._poll()
            return [(0, self._link.to_oneself.popleft()) for _ in range(len(self._link.to_oneself))]

    def _stand_in(self) -> None:
        while True:
            time.sleep(ANSWER_SECONDS)
            with self._lock:
                if self._has_left:
                    return
                if awake_seconds() - self._polled_at > ANSWER_SECONDS / 2:
                    self._poll()

    def _poll(self) -> None:
        now = self._polled_at = awake_seconds()
        for rank, message in self._link.receive():
            if rank:
                self._from_a_member(rank, message, now)
            else:
                self._from_rank_0(message, now)
        if self._is_at_work() and now - self._reported_at > messages.PULSE_SECONDS:
            self._report(False, now)
            try:
                self._roster.check_for_hangs(now)
            except RankLostError as error:
                self._dispatcher.halted = True
                self._link.send(0, messages.Failed(str(error), "", rank_lost=True))

    def _is_at_work(self) -> bool:
        schedule = self._dispatcher.schedule
        return bool(schedule and schedule.unfinished and not self._dispatcher.halted)

    def _from_rank_0(self, message: Any, now: float) -> None:
        dispatcher = self._dispatcher
        match message:
            case messages.JobOrder():
                self._job, self._has_asked = message.as_job(self._job), False
                if message.outline:
                    dispatcher.begin(Schedule(self._job.batch, len(self._roster.ranks)))
                    self._reported_at = now
                assert dispatcher.schedule
                dispatcher.schedule.add(self._job, message.expected)
                dispatcher.supply_all(now)
                return self._report_if_due(now)
            case messages.Setup():
                self._roster.episode_timeout = message.episode_timeout
            case messages.Ping():
                self._roster.note_episode(message.longest_episode)
            case messages.Stop():
                dispatcher.halted = True
        dispatcher.tell_all(message)

    def _from_a_member(self, rank: int, message: Any, now: float) -> None:
        if isinstance(message, Done | messages.Pulse):
            self._dispatcher.handle(rank, message, now)
            if isinstance(message, Done):
                self._report_if_due(now)
        elif isinstance(message, messages.Bye):
            self._roster.ranks[rank].left = True
        else:
            if isinstance(message, messages.Hello):
                self._roster.ranks[rank].host = message.host
            self._link.send(0, messages.Forwarded(rank, message))

    def _report_if_due(self, now: float) -> None:
        """It asks early enough that no member waits, but near the end it hoards nothing that another group could do."""
        schedule = self._dispatcher.schedule
        assert schedule and self._job
        runs_low = schedule.unassigned <= min(len(self._job.numbers), schedule.expected) // 2
        if (asks := runs_low and schedule.expected > 0 and not self._has_asked) or not schedule.unfinished:
            self._has_asked |= asks
            self._report(asks, now)

    def _report(self, wants_more: bool, now: float) -> None:
        assert self._dispatcher.schedule
        roster, finished, self._reported_at = self._roster, self._dispatcher.schedule.collect(), now
        work = [(each.work.episodes, each.work.busy_seconds, each.work.peak_memory) for each in roster.workers]
        self._link.send(0, messages.GroupReport(finished, wants_more, work, roster.longest_episode, roster.own.seed))

    def _leave(self) -> None:
        """It says goodbye for the whole group, or not at all."""
        began = time.monotonic()
        while not all(member.left for member in self._roster.workers) and time.monotonic() - began < STUCK_SECONDS:
            nap(time.monotonic() - began)
            self.receive()
        with self._lock:
            self._has_left = True
            if all(member.left for member in self._roster.workers):
                self._link.send(0, messages.Bye())
