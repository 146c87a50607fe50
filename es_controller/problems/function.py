"""The problem of `minimize`: an "episode" is one call of a plain function, and its return is minus the value."""

import math

import numpy as np

from es_controller.core.boundary import MistakeError
from es_controller.core.code import Code
from es_controller.core.problem import FIRST_INFO, Job, Outcomes, Problem, Watcher
from es_controller.envs.gymnasium_environment import seed_global_generators
from es_controller.problems.bounds import Bounds


class FunctionProblem(Problem):
    subject = "The function"

    def __init__(self, function: Code, bounds: Bounds) -> None:
        self._code, self._bounds = function, bounds

    def prepare(self) -> None:
        self._source = self._code.load()
        self._function = self._code.with_its_arguments(self._source)

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        table = np.empty((len(job.numbers), FIRST_INFO))
        for row, episode in enumerate(job):
            watcher.episode_begins(episode.seed)
            seed_global_generators(episode.seed)  # so that a noisy function repeats too
            result = self._function(self._bounds.fold(episode.params))
            if (value := np.asarray(result)).size != 1 or value.dtype.kind not in "biuf":
                raise MistakeError(f"It must return one number, not {result!r:.60}", self._source)
            earned = -float(value.item()) if np.isfinite(value) else math.nan
            table[row] = earned, earned, 1, False, False
        return Outcomes(table, {})
