"""What the runs of a sweep have come to, and the files that say it."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from es_controller.config.files import CONFIG_VERSION
from es_controller.errors import UsageError
from es_controller.reports import tables
from es_controller.reports.comparison import Comparison, Setting, label_of, settings_of
from es_controller.reports.stored_run import StoredRun
from es_controller.search.scores import unmet_by_run
from es_controller.store import history
from es_controller.store.annotated import rewrite_table
from es_controller.store.atomic import write_atomically
from es_controller.store.run_folder import RunFolder
from es_controller.support.units import format_return
from es_controller.sweeps.design import stored_values
from es_controller.sweeps.folder import SweepFolder
from es_controller.sweeps.run_list import PlannedRun, RunList
from es_controller.sweeps.tuning import run_list_for


class Subject(NamedTuple):
    """Of a report."""

    settings: list[Setting]
    title: str = ""
    trials: tables.Cells | None = None


class Results:
    def __init__(self, run_list: RunList) -> None:
        self._design, self._folder, self.winner = run_list.design, run_list.folder, run_list.winner()
        self._runs = [(planned, _read(run_list.folder.run(planned.name))) for planned in run_list.planned_runs()]
        by_label: dict[str, tuple[PlannedRun, list[StoredRun]]] = {}
        is_tuning_on = all(planned.is_trial for planned, _ in self._runs)
        for planned, run in self._runs:
            if is_tuning_on or not planned.is_trial:
                by_label.setdefault(label_of(planned.varied), (planned, []))[1].append(run)
        self.comparison = Comparison([Setting(planned.varied, runs) for planned, runs in by_label.values()])

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The content of runs.csv."""
        metrics = dict.fromkeys(name for _, run in self._runs for name in run.info)
        has_a_tail, has_rules = (any(run.settings.get(name) for _, run in self._runs) for name in ("cvar", "require"))
        return [
            {
                **planned.varied,
                "seed": planned.seed,
                "test_mean": run.test and run.test["mean"],
                "env_steps": run.summary.get("env_steps"),
                "seconds": run.summary.get("seconds"),
                "stop_reason": _stop_reason(run),
                "path": str(run.folder.path),
                "validation_mean": run.summary.get("best_eval_return"),
                "error": run.summary.get("error"),
                **metrics | run.info,
                **({"test_cvar": (run.test or {}).get("cvar")} if has_a_tail else {}),
                **(
                    {"requirements_met": not unmet_by_run(run.summary) if run.is_finished else None}
                    if has_rules
                    else {}
                ),
            }
            for planned, run in self._runs
        ]

    @property
    def subject(self) -> Subject:
        trials = [
            [
                f"{planned.name}: {label_of(planned.varied)}",
                "" if score is None else format_return(score),
                _stop_reason(run) or "",
            ]
            for planned, run in sorted(self._runs, key=lambda pair: _validation_first(pair[1]))
            if planned.is_trial
            for score in [run.summary.get("best_eval_return")]
        ]
        settings = [result.setting for result in self.comparison.results]
        if not settings:
            raise UsageError(f"{self._folder.path} has no run yet.")
        return Subject(
            settings,
            self._folder.path.resolve().name,
            [["Trial", "Validation", "Stopped"], *trials] if trials else None,
        )

    def write_tables(self) -> None:
        if not self._runs:
            return
        folder = self._folder
        axes = list(self._design.axes)
        rewrite_table(folder.runs, tables.as_csv(self.rows, axes), keys=["path"])
        rewrite_table(folder.results, tables.results_as_csv(self.comparison), keys=axes)
        if self.winner:
            chosen = {"format_version": CONFIG_VERSION, **stored_values(self._design.flags_for(self.winner.varied))}
            write_atomically(folder.best_config, tomli_w.dumps(chosen).encode())

    def write_report(self) -> None:
        """Without a clip, which would run the environment in the sweep's own process."""
        from es_controller.reports.page import render_report

        write_atomically(self._folder.report, render_report(*self.subject, with_clip=False).encode(errors="replace"))


def _read(folder: RunFolder) -> StoredRun:
    """A run that has not begun, or one damaged file, must not cost the results of the others."""
    blank = StoredRun(folder, {}, history.no_columns(), {})
    try:
        return StoredRun.read(folder) if folder.path.is_dir() else blank
    except UsageError as error:
        return dataclasses.replace(blank, summary={"stop_reason": "failed", "restarts": 0, "error": str(error)})


def _stop_reason(run: StoredRun) -> str | None:
    reason = run.summary.get("stop_reason")
    return "pruned" if reason == "callback" else reason


def _validation_first(run: StoredRun) -> float:
    score = run.summary.get("best_eval_return")
    return float("inf") if score is None else -score


def read_for_a_report(paths: Sequence[Path]) -> Subject:
    """Each path is a run or a sweep."""
    subjects = {
        path: Results(run_list_for(design, SweepFolder(path))).subject
        for path in paths
        if (design := SweepFolder(path).read_design())
    }
    if len(paths) == 1 and subjects:
        return subjects[paths[0]]
    runs = [StoredRun.read(RunFolder(path)) for path in paths if path not in subjects]
    runs += [
        run for subject in subjects.values() for setting in subject.settings for run in setting.runs if run.settings
    ]
    return Subject(settings_of(runs))


def check_is_no_record(out: Path) -> None:
    """A report may replace an earlier report, but not what a run or a sweep has recorded."""
    run, sweep = RunFolder(out.parent), SweepFolder(out.parent)
    if (out == run.history and run.holds_a_run()) or (out == sweep.runs and sweep.design.exists()):
        raise UsageError(f"{out} is a record of the training. Choose another --out.")
