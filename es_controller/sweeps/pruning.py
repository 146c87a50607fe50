"""Stopping a hopeless trial: one that trails the earlier trials at the same share of the budget."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import Row
from es_controller.store.run_folder import RunFolder

Bars = tuple[float, ...]  # the validation that a trial must have reached at each stage

# The share of the budget, and the share of the earlier trials to keep up with there. Slow starters often end well.
_STAGES = ((0.25, 0.25), (0.5, 0.5), (0.75, 0.5))
_LEAST_TRIALS = 4
_COUNTERS = {
    "max_generations": "generation",
    "max_episodes": "episodes",
    "max_env_steps": "env_steps",
    "max_time": "seconds",
}


def standings(rows: Iterable[Row], settings: Mapping[str, Any]) -> list[float]:
    """The best validation so far, at the first validation of each stage that the rows reach."""
    reached: list[float] = []
    best = -math.inf
    for row in rows:
        if (score := row["eval_return"]) is not None and math.isfinite(score):
            best = max(best, score)
            used = max((row[column] or 0) / settings[rule] for rule, column in _COUNTERS.items() if rule in settings)
            reached += [best for share, _ in _STAGES[len(reached) :] if share <= used < 1]
    return reached


def validated_rows(run: StoredRun) -> list[Row]:
    columns = ("eval_return", *_COUNTERS.values())
    places = np.flatnonzero(np.isfinite(run.history["eval_return"]))
    return [{column: float(run.history[column][place]) for column in columns} for place in places]


def bars_from(earlier: Sequence[Sequence[float]]) -> Bars:
    """From the standings of other trials. One that ended early keeps its last, or each bar would only ever rise."""
    known = [each for each in earlier if each]
    if len(known) < _LEAST_TRIALS:
        return ()
    return tuple(
        float(np.quantile([each[min(stage, len(each) - 1)] for each in known], share))
        for stage, (_, share) in enumerate(_STAGES)
    )


class Pruner:
    """A trial's callback."""

    def __init__(self, folder: RunFolder, bars: Bars) -> None:
        self._folder, self._bars = folder, bars
        self._run: StoredRun | None = None

    def __call__(self, row: Row) -> bool:
        if self._run is None:  # only now has the run written its config
            self._run = StoredRun.read(self._folder)
            self._rows = validated_rows(self._run)
        elif row["eval_return"] is None:
            return False
        self._rows.append(row)
        return any(ours < bar for ours, bar in zip(standings(self._rows, self._run.settings), self._bars, strict=False))
