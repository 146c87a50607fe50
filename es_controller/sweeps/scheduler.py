"""Keeping this job's workers busy until the sweep has no more work for it."""

import contextlib
import math
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from es_controller.core.events import Ending
from es_controller.errors import UsageError
from es_controller.launcher.signals import StopRequest
from es_controller.processes.child import Child
from es_controller.store.run_folder import has_finished
from es_controller.support.clock import awake_seconds
from es_controller.sweeps.meter import SweepMeter
from es_controller.sweeps.pool import WorkerPool
from es_controller.sweeps.run_list import PlannedRun, RunList
from es_controller.sweeps.worker import Order, Saved, Status
from es_controller.training.writer import summarise

_POLL_SECONDS, _LOOK_AGAIN_SECONDS, _STOP_SECONDS = 0.1, 1.0, 12.0
_MOST_LOSSES = 3  # of a run's worker
# A run moves to more workers only if a relaunch is worth its time, and little that it has done would be repeated.
_WORTH_WIDENING_SECONDS, _JUST_SAVED_SECONDS = 15.0, 3.0


@dataclass(frozen=True)
class Capacity:
    """What this job may use."""

    slots: int  # workers
    launch_flags: Mapping[str, Any]  # for each run
    on_hosts: bool = False  # each run takes all of a host file's slots
    may_widen: bool = True
    offset: float = 0.0  # where in the list of runs this job begins, so that jobs seldom reach for the same run
    stays: bool = True  # until the other jobs have finished too


@dataclass
class _Running:
    planned: PlannedRun
    claim: contextlib.ExitStack
    worker: Child
    width: int = 1  # workers
    losses: int = 0
    status: Status = field(default_factory=lambda: Status(0.0, None, False))
    saved_at: float = -math.inf


class Scheduler:
    def __init__(
        self, run_list: RunList, capacity: Capacity, pool: WorkerPool, meter: SweepMeter, stop: StopRequest
    ) -> None:
        self._run_list, self._capacity, self._pool, self._meter, self._stop = run_list, capacity, pool, meter, stop
        self._running: dict[str, _Running] = {}
        self._look_at = 0.0  # for work, when the last look found none

    def run(self) -> None:
        try:
            while not self._stop() and self._fill_slots():
                self._listen()
            deadline = awake_seconds() + _STOP_SECONDS
            while self._running and awake_seconds() < deadline and not self._is_impatient():
                for running in self._running.values():  # again and again, as one may be between two runs
                    running.worker.process.terminate()
                self._listen()
        finally:
            for running in self._running.values():
                running.worker.close()
                running.claim.close()
        self._meter.tell_news()

    def _is_impatient(self) -> bool:
        return self._stop.count > 1 and self._stop() == signal.SIGINT

    def _free_slots(self) -> int:
        return self._capacity.slots - sum(running.width for running in self._running.values())

    def _fill_slots(self) -> bool:
        """Returns whether there is still something to do or to wait for."""
        if self._free_slots() <= 0 or awake_seconds() < self._look_at:
            return True
        run_list, others_are_at_work = self._run_list, False
        has_more_to_come, names = run_list.has_more_to_come(), run_list.names()
        first = int(self._capacity.offset * len(names))
        for name in names[first:] + names[:first]:
            if name not in self._running and not run_list.ledger.is_settled(name):
                others_are_at_work |= not self._start(name)
                if self._free_slots() <= 0:
                    return True
        self._look_at = awake_seconds() + _LOOK_AGAIN_SECONDS
        self._widen()
        return bool(self._running) or has_more_to_come or (others_are_at_work and self._capacity.stays)

    def _start(self, name: str) -> bool:
        if not (claim := self._run_list.folder.claim(name)):
            return False
        with claim:
            if not self._run_list.ledger.is_settled(name):  # another job may have finished it a moment ago
                planned, width = self._run_list.begin(name), self._capacity.slots if self._capacity.on_hosts else 1
                self._running[name] = _Running(planned, claim.pop_all(), self._pool.take(), width)
                self._launch(self._running[name])
        return True

    def _launch(self, running: _Running) -> None:
        """After a loss the run gets es-train's own supervision, which retries it and can name the cause."""
        planned, folder = running.planned, self._run_list.folder.run(running.planned.name)
        folder.summary.unlink(missing_ok=True)
        supervised = running.width > 1 or running.losses > 0
        flags = {**planned.flags(self._run_list.design), **self._capacity.launch_flags}
        flags |= {"out": str(folder.path), "resume": True} | ({"workers": running.width} if supervised else {})
        running.worker.send(Order(flags, planned.earlier, supervised))

    def _widen(self) -> None:
        """No run is left to start, so those under way share the idle workers. A resume changes no result."""
        if not self._capacity.may_widen or not self._running:
            return
        share = self._capacity.slots // len(self._running)
        for running in self._running.values():
            _, seconds_left, is_training = running.status
            is_worth_it = is_training and (seconds_left or 0) > _WORTH_WIDENING_SECONDS and share >= 2 * running.width
            if is_worth_it and awake_seconds() - running.saved_at < _JUST_SAVED_SECONDS:
                running.width += min(share - running.width, self._free_slots())
                running.worker.process.terminate()

    def _listen(self) -> None:
        Child.wait_for_news([running.worker for running in self._running.values()], _POLL_SECONDS)
        for running in list(self._running.values()):
            worker, has_died = running.worker, running.worker.process.poll() is not None
            for message in worker.messages():
                if isinstance(message, Ending):
                    self._after(running, message)
                    break
                if isinstance(message, Status):
                    running.status = message if message.is_training else running.status._replace(is_training=False)
                elif isinstance(message, Saved):
                    running.saved_at = awake_seconds()
                else:
                    self._meter.warn(message)
            else:
                if has_died or worker.hangs:  # its own watchdog finds most hangs, but not one that holds the GIL
                    worker.close()
                    self._after(running, worker.how_it_ended if has_died else "hung")
        self._meter.update(sum(running.status.done for running in self._running.values()))

    def _after(self, running: _Running, ending: Ending | str) -> None:
        """A text says how the worker was lost."""
        name = running.planned.name
        if isinstance(ending, str):
            running.losses += 1
            if running.losses < _MOST_LOSSES and not self._stop():
                running.worker = self._pool.take()
                return self._launch(running)
            if not self._stop():
                self._record_failure(name, f"Its process {ending}, {_MOST_LOSSES} times in a row.")
        elif ending.error is not None:
            running.worker.close()  # whatever broke must not reach the next run
            self._record_failure(name, ending.error)
        else:
            if ending.signal_number == signal.SIGALRM:  # the allocation is about to end
                self._stop.note(signal.SIGALRM)
            if ending.signal_number and not self._stop():
                return self._launch(running)
            self._pool.idle.append(running.worker)
        if self._stop():
            self._run_list.ledger.refresh([name])
        else:
            self._run_list.ledger.accept(name)
        self._running.pop(name).claim.close()
        self._look_at = 0.0

    def _record_failure(self, name: str, error: str) -> None:
        """Unless the run has recorded it. If that cannot be done, the sweep ends, as it would retry for ever."""
        folder, checkpoint = self._run_list.folder.run(name), None
        with contextlib.suppress(UsageError):
            if (summary := folder.read_summary()).get("stop_reason") == "failed" or has_finished(summary):
                return
            checkpoint = folder.read_checkpoint()
        folder.write_summary(summarise(None, checkpoint, "failed", 0, 1, error=error))
