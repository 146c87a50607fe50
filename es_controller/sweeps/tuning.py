"""`--trials`: Optuna proposes settings, their validation scores choose one, and that one runs again on fresh seeds."""

import contextlib
import math
import statistics
import warnings
from typing import Any

from es_controller.errors import UsageError
from es_controller.reports.stored_run import StoredRun
from es_controller.store.atomic import writing
from es_controller.store.run_folder import has_finished
from es_controller.sweeps import pruning
from es_controller.sweeps.agenda import Agenda, Grid, Member
from es_controller.sweeps.axes import Range, read_typed
from es_controller.sweeps.design import Design, Values
from es_controller.sweeps.folder import SweepFolder, read_record, write_record

_LEAST_LAG = 6
_RANDOM_TRIALS, _DIGITS = 8, 3

Choice = dict[str, Any]  # by axis: a number within a range, or a place in a list of values


def agenda_for(design: Design, folder: SweepFolder, workers: int = 1) -> Agenda:
    return Tuning(design, folder, workers) if design.trials else Grid(design, folder)


class Tuning(Agenda):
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
        return self._trials + [member.name for member in self._final() + reruns]

    def has_more_to_come(self) -> bool:
        return self._first_open() is not None or not all(self.ledger.is_settled(run.name) for run in self._final())

    def _first_open(self) -> int | None:
        return next((place for place, name in enumerate(self._trials) if not self.ledger.is_settled(name)), None)

    def begin(self, name: str) -> Member:
        if name not in self._trials:
            return next(member for member in self._final() + self._reruns() if member.name == name)
        if not self._stored(name):
            earlier = self._trials[: max(self._trials.index(name) - self._lag + 1, 0)]
            bars = pruning.bars_from(list(map(self._standings_of, earlier)))
            with writing(path := self.folder.run(name).path):
                path.mkdir(exist_ok=True)
            write_record(path / "trial.json", {"choice": self._propose(name, earlier), "bars": bars})
        return self._members_among([name])[0]

    def members(self) -> list[Member]:
        return self._members_among(self._trials) + self._final() + self._reruns()

    def winner(self) -> Member | None:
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

    def _leaders(self) -> list[Member]:
        """The best trials in order, once all have ended."""
        scores = self._scores_once_ended(self._trials) or {}
        return self._members_among(sorted(scores, key=lambda name: -scores[name])[: self.design.finalists or 1])

    def _final(self) -> list[Member]:
        return [run for trial in self._leaders() for run in self._final_of(trial)] if self.design.finalists else []

    def _final_of(self, trial: Member) -> list[Member]:
        seeds = self.design.seeds_of_the_final
        return [Member(f"{trial.name}_final-{seed}", trial.varied, seed, is_trial=True) for seed in seeds]

    def _scores_once_ended(self, names: list[str]) -> dict[str, float] | None:
        ended = {name: self._summary(name) for name in names}
        if not all(has_finished(each) or each.get("stop_reason") == "failed" for each in ended.values()):
            return None
        return {name: score for name, summary in ended.items() if (score := _score_in(summary)) is not None}

    def _summary(self, name: str) -> dict[str, Any]:
        return self.ledger.settled.get(name) or self.folder.run(name).read_summary()

    def _reruns(self) -> list[Member]:
        best = self.winner()
        return [Member(f"{best.name}_seed-{seed}", best.varied, seed) for seed in self.design.seeds] if best else []

    def _stored(self, name: str) -> tuple[Choice, Values, pruning.Bars] | None:
        def interpret(record: dict[str, Any]) -> tuple[Choice, Values, pruning.Bars]:
            return record["choice"], self._values_of(record["choice"]), tuple(map(float, record["bars"]))

        return read_record(self.folder.run(name).path / "trial.json", interpret)

    def _members_among(self, names: list[str]) -> list[Member]:
        stored = {name: record for name in names if (record := self._stored(name))}
        return [Member(name, varied, self.design.tuning_seed, True, bars) for name, (_, varied, bars) in stored.items()]

    def _values_of(self, choice: Choice) -> Values:
        return {
            name: read_typed(name, choice[name]) if isinstance(axis, Range) else axis[choice[name]]
            for name, axis in self.design.axes.items()
        }

    def _standings_of(self, name: str) -> list[float]:
        if name not in self._standings:
            self._standings[name] = []
            with contextlib.suppress(UsageError):
                run = StoredRun.read(self.folder.run(name))
                self._standings[name] = pruning.standings(pruning.validated_rows(run), run.settings)
        return self._standings[name]

    def _propose(self, name: str, earlier: list[str]) -> Choice:
        """The study is built anew from the runs' own files, so there is no second record that a kill could tear."""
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
        verbosity, seed = optuna.logging.get_verbosity(), self.design.tuning_seed * 1009 + self._trials.index(name)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, multivariate=True, seed=seed % 2**32)
            study = optuna.create_study(direction="maximize", sampler=sampler)
            for each, score in scores.items():
                if record := self._stored(each):
                    value = lowest if score is None else score  # so that the search avoids what fails
                    study.add_trial(optuna.trial.create_trial(params=record[0], distributions=space, value=value))
            choice = study.ask(space).params
        optuna.logging.set_verbosity(verbosity)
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
    return summary.get("best_eval_return") if has_finished(summary) else None
