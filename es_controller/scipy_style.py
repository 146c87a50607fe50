"""`minimize`, with the arguments and the result that a user of SciPy expects."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from es_controller.api import CodeOrName, OnGeneration, run_search
from es_controller.core.parameters import Parameters
from es_controller.errors import UsageError

_SCIPYS_NAMES = {"maxiter": "max_generations", "maxfev": "max_episodes", "maxfun": "max_episodes"}
_SCIPYS_NAMES |= {"popsize": "population", "rng": "seed"}
_SUCCESSES = ("converged", "target_return", "patience")


@dataclass(frozen=True, eq=False)
class Minimum:
    """What `minimize` returns, under the names that SciPy uses."""

    x: Any  # the best point that was evaluated or, for a noisy function, the mean of the search
    fun: float  # its value, or a fresh average there
    nfev: int  # calls of the function
    nit: int  # generations
    message: str  # the stop reason
    path: Path  # the run folder
    success: bool  # false if a budget or the callback cut the search short, or if it found no slope or no valid point
    maxcv: float = 0.0  # how far x breaks a constraint


def minimize(
    f: CodeOrName,
    x0: Any,
    args: Any = (),
    *,
    sigma: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    callback: OnGeneration | None = None,
    options: Mapping[str, Any] | None = None,
    **flags: Any,
) -> Minimum | None:
    """Search for the vector x at which `f(x, *args)` is lowest, from `x0`. `f` is never called outside the `bounds`.

    Each of the `constraints` is a function that gives a number or several, and the answer has every `g(x) <= 0`.

    `x0` may be a dict of `Real`, `Integer` and `Choice`. `f` then gets their values by name, and `x` is a dict.

    `sigma` is the size of the first steps: a number, or one for each parameter. By default they follow the bounds, or
    else x0. The other keywords are SciPy's `maxiter`, `maxfev`, `popsize`, `tol`, `jac` and `disp`, and those of
    `train` for the search, stopping, launching and the run. To the latter, a call is an episode and -f its return.
    """
    from es_controller.training.minimizing.planning import Question, plan_minimization

    flags = {**(options or {}), **flags}
    sigma, jac, tol = flags.pop("sigma", sigma), flags.pop("jac", None), flags.pop("tol", None)
    is_a_vector = np.iterable(sigma) and not isinstance(sigma, str)
    question = Question(x0, bounds, sigma if is_a_vector else None, args, jac, tol, constraints)
    if "disp" in flags:
        flags["quiet"] = not flags.pop("disp")
    for theirs in flags.keys() & _SCIPYS_NAMES:
        if flags.setdefault(ours := _SCIPYS_NAMES[theirs], value := flags.pop(theirs)) != value:
            raise UsageError(f"{theirs} and {ours} mean the same. Keep one of them.")
    flags |= {"task": f, "sigma": None if is_a_vector else sigma}
    ended = run_search(flags, callback, make_plan=functools.partial(plan_minimization, question))
    if not ended or "x" not in ended[1]:  # a signal may have come first, and its handler has returned
        return None
    path, summary = ended
    reason, counts = summary["stop_reason"], (summary["nfev"], summary["generations"])
    x = Parameters.of(x0).values(np.array(summary["x"])) if isinstance(x0, Mapping) else np.array(summary["x"])
    return Minimum(
        x,
        summary["fun"],
        *counts,
        reason,
        path,
        reason in _SUCCESSES and not summary.get("maxcv"),
        summary.get("maxcv", 0.0),
    )


def _as_ours(constraint: Any) -> Callable[[np.ndarray], np.ndarray]:
    """From SciPy's dict, `LinearConstraint` or `NonlinearConstraint`."""
    if isinstance(constraint, Mapping):
        function, arguments = constraint["fun"], constraint.get("args", ())
        low, high = 0.0, np.inf if str(constraint["type"]).lower() == "ineq" else 0.0
    else:
        function, arguments = constraint.A.dot if hasattr(constraint, "A") else constraint.fun, ()
        low, high = constraint.lb, constraint.ub
    if np.equal(low, high).any():
        raise UsageError("No sampled point meets an equality exactly. Give it as two inequalities, with a tolerance.")

    def inequalities(x: np.ndarray) -> np.ndarray:
        value, lows, highs = np.broadcast_arrays(np.ravel(function(x, *arguments)), low, high)
        return np.r_[(lows - value)[np.isfinite(lows)], (value - highs)[np.isfinite(highs)]]

    return inequalities


def scipy_method(
    fun: Callable[..., Any],
    x0: Any,
    args: Any = (),
    bounds: Any = None,
    constraints: Any = (),
    callback: Callable[..., Any] | None = None,
    **options: Any,
) -> Any:
    """For `scipy.optimize.minimize(f, x0, method=scipy_method)`. Its `options` are the keywords of `minimize`."""
    from scipy.optimize import Bounds, OptimizeResult

    constraints = list(
        map(_as_ours, constraints if isinstance(constraints, list | tuple) else [constraints] * bool(constraints))
    )
    if bounds is not None and not isinstance(bounds, Bounds):  # here they are always pairs
        pairs = np.array(list(bounds), float)
        bounds = Bounds(*np.where(np.isnan(pairs), [-np.inf, np.inf], pairs).T)

    def on_generation(row: dict[str, Any]) -> bool:
        assert callback
        try:
            if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
                callback(intermediate_result=OptimizeResult(x=row["x"], fun=row["fun"]))
            else:
                callback(row["x"])
        except StopIteration:
            return True
        return False

    flags = {name: value for name, value in options.items() if name not in ("jac", "hess", "hessp")}
    flags.setdefault("quiet", True)
    found = minimize(
        fun, x0, args, bounds=bounds, constraints=constraints, callback=on_generation if callback else None, **flags
    )
    return found and OptimizeResult(**vars(found), status=int(not found.success))
