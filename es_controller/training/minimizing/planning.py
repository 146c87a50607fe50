"""The plan of `minimize`."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from es_controller.config.options import OPTIONS, read_value
from es_controller.config.settings import BUDGETS, LAUNCH, RUN, STOP, OptimizerSettings, SearchSettings, Settings
from es_controller.config.values import codes, number
from es_controller.core.parameters import Parameters
from es_controller.core.search_space import SearchSpace
from es_controller.errors import AnotherProblemError, UsageError
from es_controller.policies.fixed_arrays import seeded
from es_controller.problems.function import FunctionProblem
from es_controller.search.bounds import BoundedSpace
from es_controller.search.named_space import NamedSpace
from es_controller.search.optimizers.registry import default_optimizer
from es_controller.store.run_folder import Checkpoint, RunFolder
from es_controller.support.boundary import place_of, refusing_mistakes
from es_controller.support.code import Code
from es_controller.support.identity import Identity, digests_of_code
from es_controller.support.trust import signatures_of
from es_controller.support.units import brief
from es_controller.training import resolve
from es_controller.training.minimizing.start import Box, first_steps, read_bounds, read_x0
from es_controller.training.plan import Plan
from es_controller.training.request import Request
from es_controller.training.search_checks import check_search
from es_controller.training.stopping import Progress, StopRules

_SETTINGS = {name for name, option in OPTIONS.items() if option.heading in (STOP, LAUNCH, RUN)}
_SETTINGS |= {"task", "param", *OptimizerSettings.options(), *SearchSettings.options()} - {
    "adapt",
    "averaging",
    "retrain",
}
_USUAL_SIGMA = 0.5
_COLLAPSE = 1e-12  # of the first step size
_SAMPLES_OF_NOISE, _SURELY_NOT_NOISE = 10, 8  # the second in standard deviations
_PATIENCE_WITH_A_DISCRETE_VALUE = 5  # generations, in which its neighbours get tried
MOST_FINAL_CALLS = 101


class Question(NamedTuple):
    """The arguments of `minimize` that are no settings."""

    x0: Any
    bounds: Any = None
    sigma: Any = None  # a vector
    args: Any = ()
    jac: Any = None
    tol: Any = None
    constraints: Any = ()


@dataclass(frozen=True, kw_only=True)
class MinimizationPlan(Plan):
    function: FunctionProblem
    x0: np.ndarray
    digest: str  # of x0 and the bounds
    tolerance: float  # values that differ by no more count as equal
    widest: float  # the step size that spans the bounds

    def problem(self) -> FunctionProblem:
        return self.function

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        return self.x0, np.zeros((2, 0))

    def checkpoint_entries(self) -> dict[str, Any]:
        return super().checkpoint_entries() | {
            "point": self.digest,
            "named": self.parameters and self.parameters.description(),
        }

    def why_invalid(self) -> str:
        return f"NaN or infinity from {self.function.code.short} ({place_of(self.function.code.load())})"

    @property
    def largest_sigma(self) -> float:
        return min(self.settings.optimizer.sigma / _COLLAPSE, max(self.widest, self.settings.optimizer.sigma))

    @property
    def stop_rules(self) -> StopRules:
        rules = dataclasses.replace(super().stop_rules, collapse=_COLLAPSE, kept_back=self._kept_back)
        if self.parameters:
            patience = _PATIENCE_WITH_A_DISCRETE_VALUE * np.count_nonzero(self.space.spacing)  # type: ignore[arg-type]
            return dataclasses.replace(rules, flat_generations=rules.flat_generations + int(patience))
        # Bounds that are wide only for safety's sake must not cost digits.
        first_steps = self.settings.optimizer.sigma * self.space.gains
        share = min(1.0, float((1000 * np.maximum(np.abs(self.x0), 1) / first_steps).min()))
        return dataclasses.replace(rules, collapse=_COLLAPSE * share)

    def _kept_back(self, progress: Progress) -> int:
        """One call checks the answer, and those for a noisy function measure it."""
        tenth = (self.settings.stop.max_episodes or 0) // 10
        return min(max(tenth, 3), MOST_FINAL_CALLS) if progress.is_noisy else 1


def plan_minimization(
    question: Question, request: Request, earlier: RunFolder | None, free_memory: Callable[[], int]
) -> MinimizationPlan:
    if stray := sorted(request.given.keys() - _SETTINGS):
        raise UsageError(
            f"minimize takes the keywords for the search, stopping, launching and the run, but not {stray[0]}."
        )
    warnings: list[str] = []
    named = _named_in(question, request)
    if named:
        x0, low, high = named.vector(request.given.get("param", {})), named.flat("low"), named.flat("high")
    else:
        low, high = read_bounds(question.bounds, x0 := read_x0(question.x0))
    digest = hashlib.sha256(np.array([x0, low, high]).tobytes()).hexdigest()
    checkpoint = earlier.read_checkpoint() if earlier else None
    stored = checkpoint.description if checkpoint else {}
    if named and stored.get("named") and (difference := _difference(named, Parameters.read(stored["named"]))):
        raise AnotherProblemError(f"Cannot resume with other parameters: {difference}. For a new run, give a new out.")
    if stored and (bool(named) != bool(stored.get("named")) or stored.get("point") != digest):
        raise AnotherProblemError("Cannot resume with another x0 or other bounds. For a new run, give a new out.")
    resumed = earlier and resolve.for_resumed_run(request, earlier, checkpoint, warnings)
    values = resumed or _for_new_run(
        request, NamedSpace.of(named).size if named else len(x0), 1.0 if named else _USUAL_SIGMA
    )
    settings, function = Settings.of(values), _function_in(values["task"], question, named)
    if checkpoint:
        _check_is_the_same(function, checkpoint)
        _check_has_the_same_constraints(function, x0, stored.get("constraints_at_x0"))
    space = NamedSpace.of(named) if named else _space_of_a_vector(question, request, checkpoint, x0, (low, high))
    with np.errstate(over="ignore"):
        widths = space.widths if isinstance(space, NamedSpace) else (high - low) / space.gains
    plan = MinimizationPlan(
        settings=settings,
        space=space,
        stored=stored,
        identity=Identity(digests_of_code([function.code, *function.constraints])),
        signatures=signatures_of(resolve.uses_in(values)),
        warnings=tuple(warnings),
        function=function,
        x0=x0,
        digest=digest,
        tolerance=read_value("tol", number(0), question.tol or 0),
        widest=float(widths.max()) / 2,
    )
    return check_search(plan, request, free_memory())


def _space_of_a_vector(
    question: Question, request: Request, checkpoint: Checkpoint | None, x0: np.ndarray, box: Box
) -> SearchSpace:
    if checkpoint:
        gains = checkpoint.arrays["gains"]
    elif "sigma" in request.settings:
        gains = np.ones(len(x0))
    else:
        gains = first_steps(question.sigma, x0, box) / _USUAL_SIGMA
    return BoundedSpace(gains, low=box[0], high=box[1]) if np.isfinite(box).any() else SearchSpace(gains)


def _named_in(question: Question, request: Request) -> Parameters | None:
    if not isinstance(question.x0, Mapping):
        if "param" in request.given:
            raise UsageError("param needs named parameters, but x0 is a vector.")
        return None
    if question.bounds is not None or question.sigma is not None:
        raise UsageError("Named parameters have their own bounds and scales, as in es.Real(0, 5, scale=0.1).")
    return Parameters.of(question.x0)


def _difference(now: Parameters, then: Parameters) -> str | None:
    return now.difference_from(then) or (None if list(now.declared) == list(then.declared) else "their order differs")


def _function_in(code: Any, question: Question, named: Parameters | None) -> FunctionProblem:
    if not isinstance(code, Code):
        raise UsageError(f"minimize needs a function, or its name as module:Name or file.py:Name, not {brief(code)}.")
    with refusing_mistakes("The function"):
        code.load()
    with refusing_mistakes("args"):
        arguments = cloudpickle.dumps((named, question.args if isinstance(question.args, tuple) else (question.args,)))
    constraints = read_value("constraints", _constraints, question.constraints)
    with refusing_mistakes("A constraint"):
        for each in constraints:
            each.load()
    return FunctionProblem(code, arguments, question.jac is True, constraints)


def _constraints(given: Any) -> tuple[Code, ...]:
    listed = given if isinstance(given, list | tuple) else [] if given is None else [given]
    if not all(callable(each) or isinstance(each, str) for each in listed):
        raise ValueError("must be functions g, for g(x) <= 0. SciPy's forms go through es.scipy_method")
    return codes(listed)


def _check_has_the_same_constraints(function: FunctionProblem, x0: np.ndarray, were: list[float] | None) -> None:
    """`were` is None if the run has none, and empty until it has called them."""
    is_same = (were is None) == (not function.constraints)
    if is_same and were:
        with refusing_mistakes("A constraint"), seeded(0):
            (twin := dataclasses.replace(function)).prepare()
            now, again = twin.constraints_at(x0), twin.constraints_at(x0)
        is_same = len(now) == len(were) and bool((np.isclose(now, were, 1e-9, 0) | (now != again)).all())
    if not is_same:
        raise AnotherProblemError("Cannot resume with other constraints. For a new run, give a new out.")


def _check_is_the_same(function: FunctionProblem, checkpoint: Checkpoint) -> None:
    """A function that reads other data has the same name and source, so only its values can tell."""
    if not (best := checkpoint.description["best"]) or best["eval_return"] is None:
        return
    was, twin = -best["eval_return"], dataclasses.replace(function)
    with refusing_mistakes("The function"), seeded(0):
        twin.prepare()
        if math.isclose(now := twin.value_at(x := checkpoint.arrays["best_params"]), was, rel_tol=1e-9):
            return
        values = [now, twin.value_at(x)]
        values += [twin.value_at(x) for _ in range(_SAMPLES_OF_NOISE * (values[0] != values[1]))]
    if not abs(np.mean(values) - was) <= _SURELY_NOT_NOISE * np.std(values):
        raise AnotherProblemError(
            f"Cannot resume with another function: at the run's best point it gives {now:.7g}, not {was:.7g}. "
            "For a new run, give a new out."
        )


def _for_new_run(request: Request, dimensions: int, sigma: float) -> resolve.Values:
    """The population and the budget are those of Hansen's "The CMA Evolution Strategy: A Tutorial" and of pycma."""
    given = request.settings
    population = given.get("population", 4 + int(3 * math.log(dimensions)))
    defaults = {"optimizer": default_optimizer(dimensions), "population": population, "sigma": sigma}
    if not given.keys() & BUDGETS:
        defaults["max_generations"] = 100 + int(150 * (dimensions + 3) ** 2 / math.sqrt(population))
    return defaults | given | {"episodes": 1, "eval_every": 1, "test_episodes": 0}
