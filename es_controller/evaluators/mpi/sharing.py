"""How finely a batch is worth sharing out. Who plays an episode changes no result, so this may go by the clock."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from es_controller.core.problem import Batch, Problem, Purpose
from es_controller.evaluators.mpi.schedule import Schedule
from es_controller.evaluators.runner import WorkDone

_WORTH_SHARING_SECONDS = 0.0025  # of a batch; rank 0 is through a shorter one before the others could answer
_LEAST_JOB_SECONDS = 0.001  # a job's messages cost about half of this
_BALANCING_SECONDS = 0.003  # what a rank pays for several shrinking jobs in place of one
_LONGEST_SINGLE_JOB_SECONDS = 0.1  # beyond it that price is small, and insures against a surprise
_MEMORY = 0.7  # the weight of earlier batches


@dataclass
class _Experience:
    episode_seconds: float  # a slow batch is not forgotten at once, as it is cheaper to share too much than too little
    unevenness: float = 1.0  # how much slower than the average the slowest rank has been, as a share
    aside_seconds: float = 0.0  # of rank 0's other work during a batch


class Sharing:
    def __init__(self, ranks: int) -> None:
        self._ranks, self._totals = ranks, [(0, 0.0)] * ranks
        self._experience: dict[Purpose, _Experience] = {}

    def note(self, batch: Batch, work: Sequence[WorkDone], aside_seconds: float) -> None:
        """After a batch. `work` is that of the ranks which took part, since their start."""
        totals = [(each.episodes, each.busy_seconds) for each in work]
        news = [(now[0] - was[0], now[1] - was[1]) for now, was in zip(totals, self._totals, strict=False)]
        self._totals[: len(totals)] = totals
        usual = max(sum(seconds for _, seconds in news) / batch.episodes, 1e-9)
        known = self._experience.setdefault(batch.purpose, _Experience(usual))
        known.episode_seconds, known.aside_seconds = max(usual, _MEMORY * known.episode_seconds), aside_seconds
        if len(paces := [seconds / episodes for episodes, seconds in news if episodes]) > 1:
            known.unevenness = _MEMORY * known.unevenness + (1 - _MEMORY) * (max(paces) / usual - 1)

    def schedule(self, batch: Batch, problem: Problem) -> Schedule:
        known = self._experience.get(batch.purpose) or _Experience(math.inf)
        seconds, at_once = known.episode_seconds, problem.episodes_at_once(batch.purpose)
        ranks = self._ranks if seconds * batch.episodes > _WORTH_SHARING_SECONDS else 1
        fair = math.ceil(batch.episodes / ranks)
        is_fixed = at_once > 1 and problem.needs_fixed_groups(batch.purpose)
        unit = at_once if is_fixed else min(at_once, fair)
        if ranks == 1:
            units = 1
        elif fair * seconds < _LONGEST_SINGLE_JOB_SECONDS and known.unevenness * fair * seconds < _BALANCING_SECONDS:
            units = math.ceil((fair + known.aside_seconds / seconds // ranks) / unit)  # rank 0 takes what is left
        else:
            units = max(int(min(_LEAST_JOB_SECONDS / seconds, fair) / unit), 1)
        if units * unit > 1:
            batch = dataclasses.replace(batch, least_job=units * unit)
        return Schedule.of_all(batch, ranks)
