"""`--trials`: Optuna proposes settings, their validation scores choose one, and that one runs again on fresh seeds."""

import contextlib
import math
import statistics
import warnings
from typing import Any

from es_controller.config.axes import read_typed
from es_controller.config.draws import Range
from es_controller.errors import UsageError, writing
from es_controller.reports.stored_run import StoredRun
from es_controller.store import migrations
from es_controller.store.atomic import write_atomically
from es_controller.store.records import encode_record, read_record
from es_controller.store.run_folder import has_finished
from es_controller.sweeps import pruning
from es_controller.sweeps.design import Design, Values
from es_controller.sweeps.folder import SweepFolder
from es_controller.sweeps.run_list import Grid, PlannedRun, RunList

_TRIAL_VERSION = 2
_LEAST_LAG = 6
_RANDOM_TRIALS, _DIGITS = 8, 3

Choice = dict[str, Any]  # by axis: a number within a range, or a place in a list of values


def run_list_for(design: Design, folder: SweepFolder, workers: int = 1) -> RunList:
    return Tuning(design, folder, workers) if design.trials else Grid(design, folder)


class Tuning(RunList):
    """A trial learns only from those that are `lag` or more before it, so timing plays no part in its choice."""

    def __init__(self, design: Design, folder: SweepFolder, workers: int) -> None:
        super().__init__(design, folder)
        self._trials = [f"trial-{number:03}" for number in range(1, (design.trials or 0) + 1)]
        self._lag = max(_LEAST_LAG, 2 * workers)
        self._standings: dict[str, list[float]] = {}

    def names(self) -> list[str]:
        if (first_open := self._first_open()) is not None:
            return self._trials[: first_open + self._lag]
        reruns = [] if self.has_more_to_come() else self._reruns()
        return self._trials + [planned.name for planned in self._final() + reruns]

    def has_more_to_come(self) -> bool:
        return self._first_open() is not None or not all(self.ledger.is_settled(run.name) for run in self._final())

    def _first_open(self) -> int | None:
        return next((place for place, name in enumerate(self._trials) if not self.ledger.is_settled(name)), None)

    def begin(self, name: str) -> PlannedRun:
        if name not in self._trials:
            return next(planned for planned in self._final() + self._reruns() if planned.name == name)
        if not self._stored(name):
            earlier = self._trials[: max(self._trials.index(name) - self._lag + 1, 0)]
            earlier = [] if self.design.changes_the_task else earlier  # or the search would look for the easiest task
            record = {"choice": self._propose(name, earlier), "earlier": list(map(self._standing_of, earlier))}
            with writing(path := self.folder.run(name).path):
                path.mkdir(exist_ok=True)
            write_atomically(path / "trial.json", encode_record(record, _TRIAL_VERSION))
        return self._planned_among([name])[0]

    def planned_runs(self) -> list[PlannedRun]:
        return self._planned_among(self._trials) + self._final() + self._reruns()

    def winner(self) -> PlannedRun | None:
        return None if self.design.changes_the_task else self._best()

    def _best(self) -> PlannedRun | None:
        """Its own trial does not count for a finalist, as that score is why it was picked."""
        leaders = self._leaders()
        if not leaders or not self.design.finalists:
            return next(iter(leaders), None)
        medians = []
        for trial in leaders:
            names = [run.name for run in self._final_of(trial)]
            if (scores := self._scores_once_ended(names)) is None:
                return None
            medians.append(statistics.median(scores.get(name, -math.inf) for name in names))
        return leaders[medians.index(max(medians))]

    def _leaders(self) -> list[PlannedRun]:
        """The best trials in order, once all have ended."""
        scores = self._scores_once_ended(self._trials) or {}
        return self._planned_among(sorted(scores, key=lambda name: -scores[name])[: self.design.finalists or 1])

    def _final(self) -> list[PlannedRun]:
        leaders = self._leaders() if self.design.finalists else []
        return [run for trial in leaders for run in self._final_of(trial) if self._is_wanted(run)]

    def _final_of(self, trial: PlannedRun) -> list[PlannedRun]:
        seeds = self.design.seeds_of_the_final
        return [PlannedRun(f"{trial.name}_final-{seed}", trial.varied, seed, is_trial=True) for seed in seeds]

    def _scores_once_ended(self, names: list[str]) -> dict[str, float] | None:
        ended = {name: self._summary(name) for name in names}
        if not all(has_finished(each) or each.get("stop_reason") == "failed" for each in ended.values()):
            return None
        return {name: score for name, summary in ended.items() if (score := _score_in(summary)) is not None}

    def _summary(self, name: str) -> dict[str, Any]:
        return self.ledger.settled.get(name) or self.folder.run(name).read_summary()

    def _reruns(self) -> list[PlannedRun]:
        best = self._best()
        reruns = [PlannedRun(f"{best.name}_seed-{seed}", best.varied, seed) for seed in self.design.seeds if best]
        return list(filter(self._is_wanted, reruns))

    def _is_wanted(self, run: PlannedRun) -> bool:
        """Among different tasks nothing is chosen, but a run that exists stays listed."""
        return not self.design.changes_the_task or self.folder.run(run.name).path.exists()

    def _stored(self, name: str) -> tuple[Choice, Values, pruning.Standings] | None:
        def interpret(record: dict[str, Any]) -> tuple[Choice, Values, pruning.Standings]:
            earlier = [list(map(float, standing)) for standing in migrations.trial(record)["earlier"] if standing]
            return record["choice"], self._values_of(record["choice"]), earlier

        return read_record(self.folder.run(name).path / "trial.json", _TRIAL_VERSION, interpret)

    def _planned_among(self, names: list[str]) -> list[PlannedRun]:
        stored = {name: record for name in names if (record := self._stored(name))}
        return [
            PlannedRun(name, varied, self.design.tuning_seed, True, earlier)
            for name, (_, varied, earlier) in stored.items()
        ]

    def _values_of(self, choice: Choice) -> Values:
        return {
            name: read_typed(name, choice[name]) if isinstance(axis, Range) else axis[choice[name]]
            for name, axis in self.design.axes.items()
        }

    def _standing_of(self, name: str) -> list[float]:
        if name not in self._standings:
            self._standings[name] = []
            with contextlib.suppress(UsageError):
                self._standings[name] = pruning.standing_of(StoredRun.read(self.folder.run(name)))
        return self._standings[name]

    def _propose(self, name: str, earlier: list[str]) -> Choice:
        import optuna

        space: dict[str, Any] = {}
        for key, axis in self.design.axes.items():
            if not isinstance(axis, Range):
                space[key] = optuna.distributions.CategoricalDistribution(range(len(axis)))
            elif isinstance(axis.low, int) and isinstance(axis.high, int):
                space[key] = optuna.distributions.IntDistribution(axis.low, axis.high, log=axis.log)
            else:
                space[key] = optuna.distributions.FloatDistribution(axis.low, axis.high, log=axis.log)
        scores = {each: _score_in(self._summary(each)) for each in earlier}
        lowest = min((score for score in scores.values() if score is not None), default=0.0)
        trials = [  # one that failed counts as the lowest, so that the search avoids what fails
            optuna.trial.create_trial(params=record[0], distributions=space, value=lowest if score is None else score)
            for each, score in scores.items()
            if (record := self._stored(each))
        ]
        seed = (self.design.tuning_seed * 1009 + self._trials.index(name)) % 2**32
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, multivariate=True, seed=seed)
            choice = pruning.study_of(trials, sampler=sampler).ask(space).params
        return {
            key: _rounded(value, space[key]) if isinstance(value, float) else value for key, value in choice.items()
        }


def _rounded(value: float, span: Any) -> float:
    """Short enough to read and retype, yet fine enough for a narrow range such as 0.999:0.9999."""
    scale = value if span.log else span.high - span.low
    decimals = _DIGITS - 1 - int(f"{min(scale, span.high - span.low):e}".partition("e")[2])
    return min(max(round(value, decimals), span.low), span.high)


def _score_in(summary: dict[str, Any]) -> float | None:
    """Never the test, which must stay unseen."""
    return summary.get("best_eval_return") if has_finished(summary) and not summary.get("best_eval_shortfall") else None
