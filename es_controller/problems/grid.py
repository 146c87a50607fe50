"""The problem of a map of scores: each candidate plays at a venue of its own."""

import itertools
from collections.abc import Sequence

import numpy as np

from es_controller.core.problem import Job, Outcomes, Problem, Purpose, Watcher
from es_controller.policies.architecture import Architecture
from es_controller.problems.episodes import EpisodeProblem, Venue


class GridProblem(Problem):
    def __init__(self, architecture: Architecture, venues: Sequence[Venue]) -> None:
        self._venues = venues
        self._open = EpisodeProblem(architecture, {Purpose.TEST: venues[0]})
        self.subject = self._open.subject

    def prepare(self) -> None:
        self._open.prepare()

    def close(self) -> None:
        self._open.close()

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        parts, numbers = [], job.numbers
        for venue, group in itertools.groupby(numbers, lambda number: self._venues[job.batch.candidate_of(number)]):
            if venue != self._open.venues[Purpose.TEST]:
                self._open = self._open.moved_to(venue)
            own = list(group)
            parts.append(self._open.run(Job(job.batch, range(own[0], own[-1] + 1)), watcher))
        return Outcomes(parts[0].names, np.concatenate([part.table for part in parts]), {})
