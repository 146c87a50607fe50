"""Cutting one batch into jobs, and putting their outcomes back in order."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np

from es_controller.pool.messages import Done, Job
from es_controller.tasks.base import COLUMNS, Batch, Outcomes

_SHARES = 3  # a job is a third of a fair share of what is left: few messages early, even finishes late


class Schedule:
    def __init__(self, batch: Batch, ranks: int) -> None:
        self.batch = batch
        self.finished = 0
        self._ranks = ranks
        self._next = 0
        self._outcomes = Outcomes(np.empty((batch.episodes, COLUMNS)), {})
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
        count = self.unassigned if self._ranks == 1 else math.ceil(self.unassigned / (_SHARES * self._ranks))
        self._next += count
        return range(self._next - count, self._next)

    def job_for(self, rank: int) -> Job:
        """The next job, with whatever it needs that this rank has not been sent yet."""
        batch, episodes = self.batch, self.take()
        header = None if rank in self._sent else dataclasses.replace(batch, vectors={}, scenes={})
        sent_candidates, sent_seeds = self._sent[rank]
        candidates = range(batch.episode(episodes[0])[0], batch.episode(episodes[-1])[0] + 1)
        seeds = [batch.episode(number)[1] for number in episodes[: len(batch.seeds)]] if batch.scenes else []
        vectors = _unsent(batch.vectors, candidates, sent_candidates) if batch.recipe is None else {}
        return Job(episodes, header, vectors, _unsent(batch.scenes, seeds, sent_seeds))

    def record(self, done: Done) -> None:
        self._outcomes.table[done.episodes.start : done.episodes.stop] = done.outcomes.table
        self._outcomes.sums.update(done.outcomes.sums)
        self.finished += len(done.episodes)

    def outcomes(self) -> Outcomes:
        return Outcomes(self._outcomes.table, dict(sorted(self._outcomes.sums.items())))


def _unsent(items: dict[int, Any], needed: range | list[int], sent: set[int]) -> dict[int, Any]:
    new = {key: items[key] for key in needed if key not in sent}
    sent.update(new)
    return new
