"""Cutting one batch into jobs, and putting their outcomes back in order."""

import collections
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from es_controller.core.candidates import Perturbations
from es_controller.core.problem import Batch, Outcomes
from es_controller.evaluators.mpi.messages import JobOrder
from es_controller.evaluators.runner import Done

_SHARES = 3  # a job is a third of a fair share of what is left: few messages early, even finishes late


class Schedule:
    def __init__(self, batch: Batch, ranks: int) -> None:
        self.batch = batch
        self.finished = 0
        self._ranks = ranks
        self._next = 0
        self._parts: dict[int, Outcomes] = {}  # by their first episode
        self._sent: dict[int, tuple[set[int], set[int]]] = collections.defaultdict(lambda: (set(), set()))

    @property
    def unassigned(self) -> int:
        return self.batch.episodes - self._next

    @property
    def complete(self) -> bool:
        return self.finished == self.batch.episodes

    @property
    def jobs_to_queue(self) -> int:
        """A second job hides the wait for rank 0's answer, but near the end it could idle behind a slow episode."""
        return 2 if self.unassigned >= 2 * self._ranks else 1

    def take(self) -> range:
        """The episodes of the next job."""
        count = self.unassigned if self._ranks == 1 else math.ceil(self.unassigned / (_SHARES * self._ranks))
        self._next += count
        return range(self._next - count, self._next)

    def order_for(self, rank: int) -> JobOrder:
        """The next job, with whatever it needs that this rank has not been sent yet."""
        batch, numbers, is_first = self.batch, self.take(), rank not in self._sent
        sent_candidates, sent_seeds = self._sent[rank]
        seeds = map(batch.seed_of, numbers[: len(batch.seeds)]) if batch.scenes else ()
        scenes = _unsent(batch.scenes, seeds, sent_seeds)
        if isinstance(batch.candidates, Perturbations):
            return JobOrder(numbers, dataclasses.replace(batch, scenes={}) if is_first else None, {}, scenes)
        candidates = range(batch.candidate_of(numbers[0]), batch.candidate_of(numbers[-1]) + 1)
        outline = dataclasses.replace(batch, candidates={}, scenes={}) if is_first else None
        return JobOrder(numbers, outline, _unsent(batch.candidates, candidates, sent_candidates), scenes)

    def record(self, done: Done) -> None:
        self._parts[done.numbers.start] = done.outcomes
        self.finished += len(done.numbers)

    def outcomes(self) -> Outcomes:
        parts = [self._parts[first] for first in sorted(self._parts)]
        extras = {number: part.extras[number] for part in parts for number in sorted(part.extras)}
        return Outcomes(np.concatenate([part.table for part in parts]), extras)


def _unsent(items: Mapping[int, Any], needed: Iterable[int], sent: set[int]) -> dict[int, Any]:
    new = {key: items[key] for key in needed if key not in sent}
    sent.update(new)
    return new
