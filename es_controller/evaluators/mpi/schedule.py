"""Cutting one batch into jobs, and putting their outcomes back in order."""

import collections
import dataclasses
import itertools
import math
from typing import Any

import numpy as np

from es_controller.core.candidates import Perturbations, rows_of
from es_controller.core.problem import Batch, Job, Outcomes
from es_controller.evaluators.mpi.messages import JobOrder

# A job is a third of a fair share of what is left, or for a group a half: few messages early, even finishes late.
_SHARES, _SHARES_OF_A_GROUP = 3, 2


class Schedule:
    """Rank 0 adds the whole batch at once. The leader of a group adds each part that it is sent."""

    def __init__(self, batch: Batch, ranks: int) -> None:
        self.batch, self.ranks = batch, ranks
        self.unassigned = self.unfinished = 0
        self.expected = 0  # episodes that are likely to be added later
        self._in_hand: collections.deque[range] = collections.deque()
        self._finished: list[tuple[np.ndarray, Outcomes]] = []
        self._sent: dict[int, int] = {}  # by rank: jobs go out in order, so it needs no candidate before this one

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
        return 2 if self.unassigned + self.expected >= 2 * self.ranks * self.batch.least_job else 1

    def take(self, ranks: int = 1) -> range:
        """The episodes of the next job for one rank, or for a group of this many."""
        if not self._in_hand:
            return range(0)
        shares = 1 if self.ranks == 1 else _SHARES if ranks == 1 else _SHARES_OF_A_GROUP
        fair = (self.unassigned + self.expected) * ranks / self.ranks
        count = math.ceil(max(fair / shares, min(fair, ranks), ranks * (self.batch.least_job - 1) + 1))
        count += -count % self.batch.least_job
        numbers = self._in_hand.popleft()
        if numbers[count:]:
            self._in_hand.appendleft(numbers[count:])
        self.unassigned -= len(numbers[:count])
        return numbers[:count]

    def order_for(self, rank: int, ranks: int = 1) -> JobOrder:
        """The next job, with whatever it needs that this rank has not been sent yet."""
        batch, numbers, is_first = self.batch, self.take(ranks), rank not in self._sent
        start = max(batch.candidate_of(numbers[0]), self._sent.get(rank, 0))
        end = self._sent[rank] = batch.candidate_of(numbers[-1]) + 1
        expected = math.ceil(self.unassigned * ranks / self.ranks)
        candidates: Any = batch.candidates
        if isinstance(candidates, Perturbations):
            return JobOrder(numbers, batch if is_first else None, None, expected)
        outline = dataclasses.replace(batch, candidates={}) if is_first else None
        return JobOrder(numbers, outline, rows_of(candidates, range(start, end)) if start < end else None, expected)

    def record(self, numbers: range | np.ndarray, outcomes: Outcomes) -> None:
        self.unfinished -= len(numbers)
        self._finished.append(
            (np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers, outcomes)
        )

    def collect(self) -> tuple[np.ndarray, Outcomes] | None:
        """The numbers and the outcomes of what has finished since the last call, in order."""
        finished, self._finished = sorted(self._finished, key=lambda part: part[0][0]), []
        if not finished:
            return None
        if len(finished) == 1:
            numbers, outcomes = finished[0]
            return numbers, outcomes._replace(extras=dict(sorted(outcomes.extras.items())))
        of_each, parts = zip(*finished, strict=True)
        extras = dict(sorted(pair for part in parts for pair in part.extras.items()))
        numbers, table = np.concatenate(of_each), np.concatenate([part.table for part in parts])
        if any(earlier[-1] > later[0] for earlier, later in itertools.pairwise(of_each)):  # those of groups have gaps
            order = np.argsort(numbers, kind="stable")
            numbers, table = numbers[order], table.take(order, axis=0)
        return numbers, Outcomes(parts[0].names, table, extras)
