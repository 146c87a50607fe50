"""Stopping a hopeless trial: one that trails the earlier trials at the same share of the budget. Optuna decides."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from es_controller.config.settings import BUDGETS
from es_controller.reports.stored_run import StoredRun
from es_controller.store.history import Row
from es_controller.store.run_folder import RunFolder

Standings = Sequence[Sequence[float]]  # for each of some trials, its best validation at each stage that it reached

# The share of the budget, and the percentage of trials that go on from there. Slow starters often end well.
_STAGES = ((0.25, 75.0), (0.5, 50.0), (0.75, 50.0))
_LEAST_TRIALS = 4
_COUNTERS = dict(zip(BUDGETS, ("generation", "episodes", "env_steps", "seconds"), strict=True))


def standing_of(run: StoredRun, further: Iterable[Any] = ()) -> list[float]:
    """The best validation so far, at the first validation of each stage that its history and further rows reach."""
    validated = np.flatnonzero(np.isfinite(run.history["eval_return"]))
    rows: list[Any] = [{column: values[place] for column, values in run.history.items()} for place in validated]
    reached, best = list[float](), -math.inf
    for row in [*rows, *further]:
        best = max(best, float(row["eval_return"]))
        used = max(row[column] / run.settings[rule] for rule, column in _COUNTERS.items() if rule in run.settings)
        reached += [best for share, _ in _STAGES[len(reached) :] if share <= used < 1]
    return reached


def study_of(trials: Iterable[Any], **options: Any) -> Any:
    """It is built anew from the runs' own files, so there is no second record that a kill could tear."""
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", **options)
    optuna.logging.set_verbosity(verbosity)
    study.add_trials(trials)
    return study


def is_hopeless(standing: Sequence[float], earlier: Standings) -> bool:
    """A trial that ended early keeps its last standing, or each stage would ask more than the one before."""
    import optuna

    def trial(scores: Sequence[float]) -> Any:
        return optuna.trial.create_trial(value=scores[-1], intermediate_values=dict(enumerate(scores)))

    study = study_of(trial([*each, *[each[-1]] * len(_STAGES)]) for each in earlier if each)
    return any(
        optuna.pruners.PercentilePruner(kept, _LEAST_TRIALS).prune(study, trial(standing[:stage]))
        for stage, (_, kept) in enumerate(_STAGES[: len(standing)], 1)
    )


class Pruner:
    """A trial's callback."""

    def __init__(self, folder: RunFolder, earlier: Standings) -> None:
        self._folder, self._earlier, self._stages_passed = folder, earlier, 0
        self._run: StoredRun | None = None
        self._rows: list[Row] = []

    def __call__(self, row: Row) -> bool:
        if self._run and row["eval_return"] is None:
            return False
        self._run = self._run or StoredRun.read(self._folder)  # only now has the run written its config
        self._rows += [row] * (row["eval_return"] is not None)
        standing, passed = standing_of(self._run, self._rows), self._stages_passed
        self._stages_passed = len(standing)
        return len(standing) > passed and is_hopeless(standing, self._earlier)
