"""The plan of `minimize`."""

import dataclasses
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from es_controller.config.options import OPTIONS
from es_controller.config.settings import BUDGETS, LAUNCH, RUN, STOP, OptimizerSettings, SearchSettings, Settings
from es_controller.core.metrics import RETURN
from es_controller.core.search_space import SearchSpace
from es_controller.errors import UsageError
from es_controller.problems.function import FunctionProblem
from es_controller.search.bounds import BoundedSpace
from es_controller.search.objectives import Mean
from es_controller.search.optimizers.registry import default_optimizer
from es_controller.store.run_folder import RunFolder
from es_controller.support.boundary import place_of, refusing_mistakes
from es_controller.support.code import Code
from es_controller.training import resolve
from es_controller.training.plan import Plan
from es_controller.training.request import Request
from es_controller.training.search_checks import check_search
from es_controller.training.stopping import StopRules

_SETTINGS = {name for name, option in OPTIONS.items() if option.heading in (STOP, LAUNCH, RUN)}
_SETTINGS |= {"task", *OptimizerSettings.options(), *SearchSettings.options()} - {"averaging", "retrain"}
_MAX_DIMENSIONS = 10_000_000
_COLLAPSE = 1e-12  # of the first step size


@dataclass(frozen=True, kw_only=True)
class MinimizationPlan(Plan):
    function: Code
    x0: np.ndarray
    digest: str  # of x0 and the bounds

    parameter_type = np.float64

    def problem(self) -> FunctionProblem:
        return FunctionProblem(self.function)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        return self.x0, np.zeros((2, 0))

    def checkpoint_entries(self) -> dict[str, Any]:
        return super().checkpoint_entries() | {"point": self.digest}

    def why_invalid(self) -> str:
        return f"NaN or infinity from {self.function.short} ({place_of(self.function.load())})"

    @property
    def stop_rules(self) -> StopRules:
        return dataclasses.replace(super().stop_rules, collapse=_COLLAPSE)


def plan_minimization(
    x0: Any, bounds: Any, request: Request, earlier: RunFolder | None, free_memory: Callable[[], int]
) -> MinimizationPlan:
    if stray := sorted(request.given.keys() - _SETTINGS):
        raise UsageError(
            f"minimize takes the keywords for the search, stopping, launching and the run, but not {stray[0]}."
        )
    notes: list[str] = []
    start, low, high = _read_start(x0, bounds)
    digest, gains = hashlib.sha256(np.array([start, low, high]).tobytes()).hexdigest(), np.ones(len(start))
    checkpoint = earlier.read_checkpoint() if earlier else None
    stored = checkpoint.description if checkpoint else {}
    values = (
        resolve.for_resumed_run(request, earlier, checkpoint, notes) if earlier else _for_new_run(request, len(start))
    )
    if stored and stored.get("point") != digest:
        raise UsageError("Cannot resume with another x0 or other bounds. For a new run, give a new out.")
    settings, function = Settings.of(values), values["task"]
    if not isinstance(function, Code):
        raise UsageError(
            f"minimize needs a function, or its name as module:Name or file.py:Name, not {function!r:.60}."
        )
    with refusing_mistakes("The function"):
        function.load()
    space = BoundedSpace(gains, low=low, high=high) if np.isfinite([low, high]).any() else SearchSpace(gains)
    general: dict[str, Any] = {"settings": settings, "space": space, "stored": stored, "notes": tuple(notes)}
    plan = MinimizationPlan(**general, objective=Mean(RETURN), function=function, x0=start, digest=digest)
    return check_search(plan, request, free_memory())


def _for_new_run(request: Request, dimensions: int) -> resolve.Values:
    """The population and the budget are those of Hansen's "The CMA Evolution Strategy: A Tutorial" and of pycma."""
    given = request.settings
    population = given.get("population", 4 + int(3 * math.log(dimensions)))
    defaults = {"optimizer": default_optimizer(dimensions), "population": population, "sigma": 0.5}
    if not given.keys() & BUDGETS:
        defaults["max_generations"] = 100 + int(150 * (dimensions + 3) ** 2 / math.sqrt(population))
    return defaults | given | {"episodes": 1, "eval_every": 1, "test_episodes": 0}


def _read_start(x0: Any, bounds: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        start = np.array(x0, np.float64, ndmin=1)
    except (ValueError, TypeError):
        start = np.zeros(0)
    if start.ndim != 1 or not 0 < len(start) <= _MAX_DIMENSIONS or not np.isfinite(start).all():
        raise UsageError(f"x0 must be a vector of 1 to {_MAX_DIMENSIONS:,} finite numbers, not {x0!r:.60}.")
    try:
        low, high = (
            np.broadcast_to(np.array(side, np.float64), start.shape)
            for side in ((None, None) if bounds is None else bounds)
        )
    except (ValueError, TypeError):
        raise UsageError(f"bounds must be (low, high), each None, a number or {len(start)} numbers.") from None
    low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)  # None has become NaN
    if not (low < high).all():
        raise UsageError("bounds must be (low, high), with each low below its high.")
    if not ((low <= start) & (start <= high)).all():
        raise UsageError("x0 must lie within the bounds, which are (low, high), and not a pair for each dimension.")
    return start, low, high
