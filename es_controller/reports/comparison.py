"""Runs grouped by their setting, and what their scores say about which setting is better."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from es_controller.config.axes import shown
from es_controller.reports import statistics
from es_controller.reports.stored_run import StoredRun
from es_controller.search.scores import unmet_by_run
from es_controller.support.code import codes_in, tell_apart
from es_controller.support.units import brief

_ENOUGH_FOR_AN_INTERVAL = 5
_SENTENCES, _LONGEST_VALUE = 8, 120


def label_of(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {brief(x) if len(shown(x)) > _LONGEST_VALUE else shown(x)}" for name, x in values.items())


@dataclass(frozen=True)
class Setting:
    """Runs that differ only in seed."""

    values: Mapping[str, Any]  # what sets it apart from the others
    runs: Sequence[StoredRun]
    version: int = 0  # of the task's code

    @property
    def task(self) -> tuple:
        """Only scores on the same task compare. Where we cut endless episodes, that cut is a part of it."""
        cut = next((run.test.get("step_limit") for run in self.runs if run.test), None)
        return next((run.task for run in self.runs if run.task), ""), self.version, cut

    @property
    def label(self) -> str:
        return label_of(self.values) or next((shown(run.settings["task"]) for run in self.runs if run.settings), "")


def split_by_code(settings: Sequence[Setting]) -> list[Setting]:
    """Runs from before and after an edit are different settings, on different tasks."""
    first_runs: dict[str, list[StoredRun]] = {}  # of each version, by the task

    def version_of(run: StoredRun) -> int:
        known = first_runs.setdefault(run.task, [])
        if not any(_have_the_same_code(run, first) for first in known):
            known.append(run)
        return next(number for number, first in enumerate(known) if _have_the_same_code(run, first))

    parts = []
    for setting in settings:
        versions = [version_of(run) if run.identity and run.is_finished else None for run in setting.runs]
        usual = next((version for version in versions if version is not None), 0)
        numbered = [(usual if each is None else each, run) for each, run in zip(versions, setting.runs, strict=True)]
        for version in sorted({number for number, _ in numbered}):
            parts.append(Setting(setting.values, [run for number, run in numbered if number == version], version))
    if not any(part.version for part in parts):
        return list(settings)
    return [Setting({**part.values, "code_version": part.version + 1}, part.runs, part.version) for part in parts]


def _have_the_same_code(run: StoredRun, other: StoredRun) -> bool:
    assert run.identity and other.identity
    others = ("model", "optimizer", "train_wrapper")
    name_the_same = all(run.settings.get(name) == other.settings.get(name) for name in others)
    return not run.identity.changes_since(other.identity, with_others=name_the_same)


def settings_of(runs: Sequence[StoredRun]) -> list[Setting]:
    tell_apart(codes_in([value for run in runs for value in run.settings.values()]))
    by_recipe: dict[str, list[StoredRun]] = {}
    for run in runs:
        by_recipe.setdefault(json.dumps(run.recipe, sort_keys=True), []).append(run)
    recipes = [members[0].recipe for members in by_recipe.values() if members[0].settings]
    names = dict.fromkeys(name for recipe in recipes for name in recipe)
    differing = [name for name in names if any(recipe.get(name) != recipes[0].get(name) for recipe in recipes)]
    return [Setting({name: each[0].recipe.get(name) for name in differing}, each) for each in by_recipe.values()]


@dataclass(frozen=True, eq=False)
class Result:
    setting: Setting
    scores: np.ndarray  # one for each training seed that has ended; a failure has the worst on its task
    failed: int

    @cached_property
    def figures(self) -> dict[str, Any]:
        scores = self.scores
        figures = {
            "runs": len(scores) - self.failed * bool(len(scores)),
            **dict.fromkeys(("median", "worst", "iqm", "low", "high")),
        }
        if len(scores):
            iqm = statistics.interquartile_mean(scores)
            figures |= {"median": float(np.median(scores)), "worst": float(scores.min()), "iqm": float(iqm)}
        if len(scores) > 1:
            figures["low"], figures["high"] = statistics.bootstrap_interval(scores).tolist()
        return figures | {"failed": self.failed}

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The median over the runs."""
        known = [run.info for run in self.setting.runs]
        names = dict.fromkeys(name for each in known for name in each)
        return {name: float(np.median([each[name] for each in known if name in each])) for name in names}


class Comparison:
    def __init__(self, settings: Sequence[Setting]) -> None:
        is_tested = any(run.summary.get("test") for setting in settings for run in setting.runs)
        self.measure = "test" if is_tested else "validation"
        # Runs that were asked for different things have only the mean return in common.
        self._have_one_aim = len({run.aim for setting in settings for run in setting.runs if run.settings}) == 1
        self._is_by_the_goal = self._have_one_aim and not all(
            run.has_the_usual_aim for each in settings for run in each.runs
        )
        self.results = _with_failures([self._result(setting) for setting in split_by_code(settings)])
        scored = [each for each in self.results if len(each.scores)]
        self.ranked = sorted(scored, key=lambda each: (-each.figures["iqm"], each.failed))
        self._best_by_task = {each.setting.task: each for each in reversed(self.ranked)}
        self.has_one_task = len(self._best_by_task) <= 1

    @property
    def winner(self) -> dict[str, Any] | None:
        return dict(self.ranked[0].setting.values) if self.ranked and self.has_one_task else None

    def _result(self, setting: Setting) -> Result:
        scores, failed = {}, 0
        for run in setting.runs:
            test = run.summary.get("test")
            of_the_test = run.test_score if self._have_one_aim else test and test["mean"]
            score = of_the_test if self.measure == "test" else run.summary.get("best_eval_return")
            score = None if run.is_rated and self.measure != "test" else score  # it means nothing outside its run
            is_unmet = run.is_finished and bool(unmet_by_run(run.summary))
            if run.is_finished and score is not None and not is_unmet:
                scores[run.settings.get("seed")] = score  # a copy of a run is no further evidence
            failed += run.has_failed or is_unmet or bool(test and test["mean"] is None)
        return Result(setting, np.array(list(scores.values()), float), failed)

    def rival_of(self, result: Result) -> Result | None:
        """The best setting on its task, unless it is that one or has no score."""
        best = self._best_by_task.get(result.setting.task)
        return best if best is not result and len(result.scores) else None

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.results for name in result.metrics))

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The content of results.csv."""
        rows, metrics = [], dict.fromkeys(self.metric_names)
        for result in self.results:
            rival = self.rival_of(result)
            against = {
                "beats_best": rival and statistics.probability_of_improvement(result.scores, rival.scores),
                "p_value": rival and statistics.p_value(result.scores, rival.scores),
            }
            rows.append(
                {**result.setting.values, **result.figures, **against, "scored_by": self.measure}
                | metrics
                | result.metrics
            )
        return rows

    def conclusions(self) -> list[str]:
        """The nearest rivals first, then all that calls for caution."""
        pairs = [(rival, result) for result in self.ranked if (rival := self.rival_of(result))]
        sentences = [_conclusion(*pair, len(pairs)) for pair in pairs[:_SENTENCES]]
        if any(len(result.scores) < _ENOUGH_FOR_AN_INTERVAL for result in self.ranked):
            sentences.append(f"With fewer than {_ENOUGH_FOR_AN_INTERVAL} seeds, an interval is too narrow to trust.")
        if failed := sum(result.failed for result in self.results):
            sentences.append(f"Each failed run ({failed} in all) counts as the worst score on its task.")
        if any(unmet_by_run(run.summary) for result in self.results for run in result.setting.runs):
            sentences.append("A run that does not meet its requirements counts as failed.")
        if self._is_by_the_goal:
            sentences.append("The scores are those of the runs' goal, in which higher is better, and not mean returns.")
        if not self.has_one_task:
            sentences.insert(0, f"These are {len(self._best_by_task)} different tasks, whose scores do not compare.")
        for setting in (result.setting for result in self.ranked):
            if differing := settings_of([run for run in setting.runs if run.is_finished])[0].values:
                sentences.append(f'The runs of "{setting.label}" also differ in {", ".join(differing)}.')
        if self.ranked and self.measure == "validation":
            sentences.append("No run has a test, so these are the best validation means, which are optimistic.")
        return sentences


def _with_failures(results: list[Result]) -> list[Result]:
    """A setting that has no score at all keeps none."""
    worst: dict[tuple, float] = {}
    for each in results:
        worst[each.setting.task] = min([worst.get(each.setting.task, np.inf), *each.scores])
    return [
        Result(each.setting, np.append(each.scores, [worst[each.setting.task]] * each.failed), each.failed)
        if len(each.scores)
        else each
        for each in results
    ]


def _conclusion(best: Result, other: Result, comparisons: int) -> str:
    """One of many comparisons is soon significant by luck, so the level is shared among them (Bonferroni)."""
    ours, theirs = f'"{best.setting.label}"', f'"{other.setting.label}"'
    odds = f"{statistics.probability_of_improvement(best.scores, other.scores):.0%} of the pairs of runs"
    if (p := statistics.p_value(best.scores, other.scores)) < statistics.SIGNIFICANCE / comparisons:
        return f"{ours} beats {theirs} in {odds}, which is unlikely to be luck (p = {p:.2g})."
    counts = len(best.scores), len(other.scores)
    why = f"p = {p:.2g}" if statistics.could_tell_apart(*counts) else f"{counts[0]} against {counts[1]}"
    return f"There are too few seeds to tell {ours} from {theirs} ({why}). The first wins {odds}."
