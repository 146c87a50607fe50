"""Reading where `minimize` starts: x0, the bounds, and the size of the first step along each axis."""

import contextlib
from typing import Any

import numpy as np

from es_controller.core.parameters import NO_REAL_WIDTH, OF_THE_SIZE, OF_THE_WIDTH
from es_controller.errors import UsageError
from es_controller.support.units import brief

Box = tuple[np.ndarray, np.ndarray]

_MAX_DIMENSIONS = 10_000_000


def read_x0(x0: Any) -> np.ndarray:
    with contextlib.suppress(ValueError, TypeError):
        start = np.array(x0, np.float64, ndmin=1)
        if start.ndim == 1 and 0 < len(start) <= _MAX_DIMENSIONS and np.isfinite(start).all():
            return start
    raise UsageError(f"x0 must be a vector of 1 to {_MAX_DIMENSIONS:,} finite numbers, not {brief(x0)}.")


def read_bounds(bounds: Any, x0: np.ndarray) -> Box:
    """From SciPy's `Bounds`, from its pair for each parameter, or from (low, high)."""
    readings: list[Box] = []
    if hasattr(bounds, "lb") or bounds is None:
        readings += _as_box(getattr(bounds, "lb", None), getattr(bounds, "ub", None), x0)
    else:
        with contextlib.suppress(ValueError, TypeError):
            low, high = bounds = list(bounds)
            readings += _as_box(low, high, x0)
        with contextlib.suppress(ValueError, TypeError):
            lows, highs = zip(*bounds, strict=True)
            readings += _as_box(lows, highs, x0) if len(lows) in (1, len(x0)) else []
    if not readings:
        raise UsageError(
            f"bounds must be a (low, high) pair for each of the {len(x0)} parameters, a scipy.optimize.Bounds, or "
            "(low, high) with a number, a vector or None on each side."
        )
    if not (readings := [(low, high) for low, high in readings if (low <= high).all()]):
        raise UsageError("The bounds must have each low below its high, or equal to it.")
    if not (readings := [(low, high) for low, high in readings if ((low <= x0) & (x0 <= high)).all()]):
        raise UsageError(f"x0 must lie within the bounds, and {brief(x0.tolist())} does not.")
    if not np.array_equal(readings[0], readings[-1]):
        raise UsageError(
            f"The bounds {brief(bounds)} are ambiguous: they may be a pair for each parameter, or (low, high). "
            "Pass scipy.optimize.Bounds(low, high)."
        )
    if not (readings[0][0] < readings[0][1]).any():
        raise UsageError("The bounds fix every parameter, so there is nothing to search.")
    return readings[0]


def _as_box(low: Any, high: Any, x0: np.ndarray) -> list[Box]:
    """Nothing if they do not fit."""
    with contextlib.suppress(ValueError, TypeError):
        low, high = (np.broadcast_to(np.array(side, np.float64), x0.shape) for side in (low, high))
        return [(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))]  # None became NaN
    return []


def first_steps(sigma: Any, x0: np.ndarray, box: Box) -> np.ndarray:
    """Those of `sigma`, a vector. Without one, they follow the bounds, or else the size of x0."""
    if sigma is None:
        with np.errstate(over="ignore"):
            width = box[1] - box[0]
        by_size = OF_THE_SIZE * np.where(x0 == 0, 1, np.abs(x0))
        return np.where((width > 0) & (width < NO_REAL_WIDTH), OF_THE_WIDTH * width, by_size)
    with contextlib.suppress(ValueError, TypeError):
        steps = np.array(sigma, np.float64)
        if steps.shape == x0.shape and np.isfinite(steps).all() and (steps > 0)[box[0] < box[1]].all():
            return np.where(steps > 0, steps, 1)
    raise UsageError(f"sigma must be a number above 0, or {len(x0)} such numbers, not {brief(sigma)}.")
