"""The problem of `minimize`: an "episode" is one call of a plain function, and its return is minus the value."""

import math

import numpy as np

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.problem import Job, Outcomes, Problem, Watcher
from es_controller.support.boundary import MistakeError
from es_controller.support.code import Code
from es_controller.tasks.backends.plain import seed_global_generators


class FunctionProblem(Problem):
    subject = "The function"

    def __init__(self, function: Code) -> None:
        self._code = function

    def prepare(self) -> None:
        self._source = self._code.load()
        self._function = self._code.with_its_arguments(self._source)

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        table = np.ones((len(job.numbers), 2))
        for row, episode in enumerate(job):
            watcher.episode_begins(episode.seed)
            seed_global_generators(episode.seed)  # so that a noisy function repeats too
            result = self._function(episode.params.copy())  # it may change its argument
            if (value := np.asarray(result)).size != 1 or value.dtype.kind not in "biuf":
                raise MistakeError(f"It must return one number, not {result!r:.60}", self._source)
            table[row, 0] = -float(value.item()) if np.isfinite(value) else math.nan
        return Outcomes((RETURN, STEPS), table, {})
