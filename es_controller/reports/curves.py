"""The numbers behind the charts: one curve for the runs of a setting, and the range of returns worth a close look."""

from collections.abc import Sequence

import numpy as np

from es_controller.reports.statistics import bootstrap_interval, interquartile_mean
from es_controller.reports.stored_run import StoredRun

_POINTS_OF_A_RUN, _POINTS_OF_A_BAND = 400, 120
_LEAST_VALIDATIONS = 6  # for a close-up
_CONTENDERS = 0.25  # settings that end within this share of the whole range from the best
_WORTH_A_CLOSE_UP = 0.4  # of the whole range


def _thinned(values: np.ndarray, points: int = _POINTS_OF_A_RUN) -> np.ndarray:
    if len(values) <= points:
        return values
    starts = np.linspace(0, len(values), points + 1).astype(int)
    return np.add.reduceat(values, starts[:-1]) / np.diff(starts)


def _curve(run: StoredRun, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    values = run.course.get(y, run.course[x] * np.nan)
    known = np.isfinite(run.course[x] + values)
    return _thinned(run.course[x][known]), _thinned(values[known])


def mean_and_band(runs: Sequence[StoredRun], x: str, y: str) -> tuple[np.ndarray, ...]:
    """x, the interquartile mean, and its 95% interval. For up to three runs those are the mean, the least and the most.

    A run that has ended keeps its last value. Leaving it out would make the mean jump to that of the others.
    """
    curves = [curve for run in runs if len((curve := _curve(run, x, y))[0])]
    if len(curves) < 2:
        xs, ys = curves[0] if curves else (np.zeros(0),) * 2
        return xs, ys, ys, ys
    grid = np.unique(np.concatenate([xs for xs, _ in curves]))
    grid = _thinned(grid[grid >= max(xs[0] for xs, _ in curves)], _POINTS_OF_A_BAND)
    values = np.array([np.interp(grid, xs, ys) for xs, ys in curves])
    return grid, interquartile_mean(values), *bootstrap_interval(values)


def close_up(groups: Sequence[Sequence[StoredRun]]) -> tuple[float, float] | None:
    """The range of validation in which the best groups spend their second half, if the whole range would hide it."""
    bands = [mean_and_band(runs, "generation", "eval_return") for runs in groups]
    bands = [band for band in bands if len(band[0])]
    if not bands or max(len(band[0]) for band in bands) < _LEAST_VALIDATIONS:
        return None
    starts = [run.history["return_mean"][0] for runs in groups for run in runs if run.generations and not run.surrogate]
    whole = np.ptp(np.concatenate([starts, *(np.concatenate(band[1:]) for band in bands)]))
    best = max(mean[-1] for _, mean, _, _ in bands)
    contenders = [band for band in bands if best - band[1][-1] <= _CONTENDERS * whole]
    bottom = min(min(mean[len(mean) // 2 :].min(), low[-1]) for _, mean, low, _ in contenders)
    top = max(high.max() for *_, high in contenders)
    span = top - bottom
    return (bottom - span / 2, top + span / 5) if 0 < span < _WORTH_A_CLOSE_UP * whole else None
