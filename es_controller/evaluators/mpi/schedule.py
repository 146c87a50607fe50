"""Cutting one batch into jobs, and putting their outcomes back in order."""

import collections
import dataclasses
import math

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.problem import Batch, Job, Outcomes
from es_controller.evaluators.mpi.messages import JobOrder

# A job is a third of a fair share of what is left, or for a group a half: few messages early, even finishes late.
_SHARES, _SHARES_OF_A_GROUP = 3, 2


class Schedule:
    """Rank 0 adds the whole batch at once. The leader of a group adds each part that it is sent."""

    def __init__(self, batch: Batch, ranks: int) -> None:
        self.batch, self._ranks = batch, ranks
        self.unassigned = self.unfinished = 0
        self.expected = 0  # episodes that are likely to be added later
        self._in_hand: collections.deque[range] = collections.deque()
        self._finished: list[tuple[np.ndarray, Outcomes]] = []
        self._sent: dict[int, set[int]] = {}  # the candidates that each rank has

    @classmethod
    def of_all(cls, batch: Batch, ranks: int) -> "Schedule":
        schedule = cls(batch, ranks)
        schedule.add(Job(batch, range(batch.episodes)), expected=0)
        return schedule

    def add(self, job: Job, expected: int) -> None:
        self.batch, self.expected = job.batch, expected
        self._in_hand.append(job.numbers)
        self.unassigned += len(job.numbers)
        self.unfinished += len(job.numbers)

    @property
    def jobs_to_queue(self) -> int:
        """A second job hides the wait for an answer, but near the end it could idle behind a slow episode."""
        return 2 if self.unassigned + self.expected >= 2 * self._ranks * self.batch.least_job else 1

    def take(self, ranks: int = 1) -> range:
        """The episodes of the next job for one rank, or for a group of this many."""
        if not self._in_hand:
            return range(0)
        shares = 1 if self._ranks == 1 else _SHARES if ranks == 1 else _SHARES_OF_A_GROUP
        fair = (self.unassigned + self.expected) * ranks / self._ranks
        count = math.ceil(max(fair / shares, min(fair, ranks), ranks * (self.batch.least_job - 1) + 1))
        count += -count % self.batch.least_job if self.batch.has_fixed_groups else 0
        numbers = self._in_hand.popleft()
        if numbers[count:]:
            self._in_hand.appendleft(numbers[count:])
        self.unassigned -= len(numbers[:count])
        return numbers[:count]

    def order_for(self, rank: int, ranks: int = 1) -> JobOrder:
        """The next job, with whatever it needs that this rank has not been sent yet."""
        batch, numbers, is_first = self.batch, self.take(ranks), rank not in self._sent
        sent, expected = self._sent.setdefault(rank, set()), math.ceil(self.unassigned * ranks / self._ranks)
        if isinstance(batch.candidates, Perturbations):
            return JobOrder(numbers, batch if is_first else None, {}, expected)
        needed = range(batch.candidate_of(numbers[0]), batch.candidate_of(numbers[-1]) + 1)
        vectors = {candidate: batch.candidates[candidate] for candidate in needed if candidate not in sent}
        sent.update(vectors)
        return JobOrder(numbers, dataclasses.replace(batch, candidates={}) if is_first else None, vectors, expected)

    def record(self, numbers: range | np.ndarray, outcomes: Outcomes) -> None:
        self.unfinished -= len(numbers)
        self._finished.append(
            (np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers, outcomes)
        )

    def collect(self) -> tuple[np.ndarray, Outcomes] | None:
        """The numbers and the outcomes of what has finished since the last call, in order."""
        if not self._finished:
            return None
        (of_each, parts), self._finished = zip(*self._finished, strict=True), []
        numbers = np.concatenate(of_each)
        order = np.argsort(numbers, kind="stable")
        extras = dict(sorted(pair for part in parts for pair in part.extras.items()))
        table = np.concatenate([part.table for part in parts]).take(order, axis=0)
        return numbers[order], Outcomes(parts[0].names, table, extras)
