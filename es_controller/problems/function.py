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
    constraints: tuple[Code, ...] = ()

    subject = "The function"

    def prepare(self) -> None:
        self._source, (self._named, self._arguments) = self.code.load(), cloudpickle.loads(self.arguments)
        self._function = self.code.with_its_arguments(self._source)
        self._constraints, self._reseed = [each.maker() for each in self.constraints], Reseeder()

    def run(self, job: Job, watcher: Watcher) -> Outcomes:
        """The values of the constraints follow the return and the steps."""
        table, constraints = np.ones((len(job.numbers), 2)), []
        for row, episode in enumerate(job):
            watcher.episode_begins(NO_SEED)  # all candidates share one, so it says nothing
            self._reseed(episode.seed)  # so that a noisy function repeats too
            table[row, 0] = -self.value_at(episode.params)
            if self._constraints:
                constraints.append(self.constraints_at(episode.params))
        if len({len(each) for each in constraints}) > 1:
            raise RunError("The constraints must give as many numbers at one point as at another.")
        table = np.hstack([table, constraints]) if constraints else table
        return Outcomes((RETURN, STEPS, *map(str, range(table.shape[1] - 2))), table, {})

    def constraints_at(self, x: np.ndarray) -> np.ndarray:
        """Infinity where one has no value."""
        parts = [np.zeros(0)]
        for number, constraint in enumerate(self._constraints, 1):
            try:
                if (value := np.asarray(result := constraint(self._argument_for(x)))).dtype.kind not in "iuf":
                    raise MistakeError(
                        f"It must return numbers that are to be at most 0, not {brief(result)}", constraint
                    )
            except (Exception, SystemExit) as error:
                raise self._failure(f"Constraint {number}", x, error) from None
            parts.append(value.ravel())
        return np.nan_to_num(np.concatenate(parts), nan=math.inf, posinf=math.inf, neginf=-1e100)

    def _failure(self, subject: str, x: np.ndarray, error: BaseException) -> RunError:
        point = describe_parameters(self._named.plain(x)) if self._named else f"x = {brief(x.tolist())}"
        return RunError(
            f"{subject} failed at {point}: {with_place(describe_exception(error), error)}", users_traceback(error)
        )

    def value_at(self, x: np.ndarray) -> float:
        """NaN unless it is finite."""
        try:
            result = self._function(self._argument_for(x), *self._arguments)
            value = self._as_number(result[0] if self.gives_a_gradient else result)
        except (Exception, SystemExit) as error:
            raise self._failure("The function", x, error) from None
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
