"""The problem of `minimize`: an "episode" is one call of a plain function, and its return is minus the value."""

import math
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from es_controller.core.metrics import RETURN, STEPS
from es_controller.core.parameters import Values, describe_parameters
from es_controller.core.problem import Job, Outcomes, Problem, Watcher
from es_controller.errors import RunError
from es_controller.support.boundary import MistakeError, describe_exception, users_traceback, with_place
from es_controller.support.code import Code
from es_controller.support.seeds import NO_SEED
from es_controller.support.units import brief
from es_controller.tasks.supply import Reseeder


@dataclass
class FunctionProblem(Problem):
    code: Code
    arguments: bytes  # pickled: the names of the parameters if they have any, and the arguments after x
    gives_a_gradient: bool  # after the value

    subject = "The function"

    def prepare(self) -> None:
        self._source, (self._named, self._arguments) = self.code.load(), cloudpickle.loads(self.arguments)
        self._function = self.code.with_its_arguments(self._source)
        self._reseed = Reseeder()

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        table = np.ones((len(job.numbers), 2))
        for row, episode in enumerate(job):
            watcher.episode_begins(NO_SEED)  # all candidates share one, so it says nothing
            self._reseed(episode.seed)  # so that a noisy function repeats too
            table[row, 0] = -self.value_at(episode.params)
        return Outcomes((RETURN, STEPS), table, {})

    def value_at(self, x: np.ndarray) -> float:
        """NaN unless it is finite."""
        try:
            result = self._function(self._argument_for(x), *self._arguments)
            value = self._as_number(result[0] if self.gives_a_gradient else result)
        except (Exception, SystemExit) as error:
            cause = with_place(describe_exception(error), error)
            point = describe_parameters(self._named.plain(x)) if self._named else f"x = {brief(x.tolist())}"
            raise RunError(f"The function failed at {point}: {cause}", users_traceback(error)) from None
        return value if math.isfinite(value) else math.nan

    def _argument_for(self, x: np.ndarray) -> Any:
        """A new one, as the function may change it."""
        return Values(self._named.values(x)) if self._named else x.copy()

    def _as_number(self, result: Any) -> float:
        if isinstance(result, float):
            return float(result)
        is_several = isinstance(result, tuple | list) and len(result) > 1
        if is_several or (value := np.asarray(result)).size != 1 or value.dtype.kind not in "biuf":
            advice = ". If the second part is a gradient, pass jac=True" if is_several and len(result) == 2 else ""
            raise MistakeError(f"It must return one number, not {brief(result)}{advice}", self._source)
        return float(value.item())
