"""The report: one HTML page with everything inside it. The template escapes every value."""

import base64
import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from es_controller.core.metrics import INFO_PREFIX, SUCCESS
from es_controller.core.parameters import describe_bounds, describe_value
from es_controller.errors import RunError, UsageError
from es_controller.reports import charts, tables
from es_controller.reports.advice import advise
from es_controller.reports.comparison import Comparison, Setting
from es_controller.reports.curves import close_up
from es_controller.reports.goal_charts import goal_charts
from es_controller.reports.statistics import probability_of_improvement
from es_controller.reports.stored_run import StoredRun
from es_controller.search.scores import (
    describe_info,
    describe_score,
    describe_verdict,
    interval_of,
    unmet_by_run,
    worst_seeds,
)
from es_controller.store.history import COLUMNS, LEADER, LENGTH, MEMBERS, PARAMETER_PREFIX, SHORTFALL, START
from es_controller.support.code import codes_in
from es_controller.support.units import brief, format_duration, format_return

_TITLES = {LENGTH: "Episode length", INFO_PREFIX + SUCCESS: "Success rate", MEMBERS: "Members"}
_TITLES[SHORTFALL] = "Shortfall from the requirements"
_LONGEST_SETTING = 500
_NAMED_RUNS, _CARDS_OF_A_GROUP, _MOST_IN_PAIRS = 3, 20, 8


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render_report(
    settings: Sequence[Setting],
    title: str = "",
    trials: tables.Cells | None = None,
    with_clip: bool = True,
    trust: bool = False,
    refresh_seconds: int | None = None,
) -> str:
    """`trials` are those of the tuning that chose the setting. With `refresh_seconds`, the page reloads itself."""
    comparison = Comparison(settings)
    settings = [result.setting for result in comparison.results]
    groups, runs = charts.worth_drawing(comparison), [run for setting in settings for run in setting.runs]
    compares = len(runs) > 1 and bool(comparison.ranked)
    page = Path(__file__).with_suffix(".html").read_text("utf-8")
    drawn = _charts(groups, comparison if compares else None)
    return jinja2.Template(page, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=title or (runs[0].folder.path.resolve().name if len(runs) == 1 else f"{len(runs)} runs"),
        run_count=len(runs),
        groups=[
            {"group": group, "label": _label(group), "runs": list(map(_facts, group.runs[:_CARDS_OF_A_GROUP]))}
            for group in groups
        ],
        left_out=len(settings) - len(groups),
        has_a_race=any(run.is_a_race for run in runs),
        banded=len(settings) < len(runs),
        results=tables.cells_of(comparison) if compares else None,
        caption=tables.caption_of(comparison),
        conclusions=comparison.conclusions(),
        pairs=_pairs(comparison),
        trials=trials,
        charts={title: data_url("svg+xml", svg) for title, svg in drawn.items()},
        clip=_clip(runs, trust) if with_clip else None,
        refresh_seconds=refresh_seconds,
        courses={title: data_url("svg+xml", svg) for title, svg in (_of_goals(runs) | _courses(groups)).items()},
    )


def _pairs(comparison: Comparison) -> tables.Cells | None:
    ranked = comparison.ranked
    if not 2 < len(ranked) <= _MOST_IN_PAIRS or not comparison.has_one_task:
        return None
    cells = [["Setting", *(f"beats {number + 1}" for number in range(len(ranked)))]]
    for number, ours in enumerate(ranked, 1):
        odds = [
            "" if other is ours else f"{probability_of_improvement(ours.scores, other.scores):.0%}" for other in ranked
        ]
        cells.append([f"{number}. {ours.setting.label}", *odds])
    return cells


def _charts(groups: list[charts.Group], comparison: Comparison | None) -> dict[str, bytes]:
    runs = [run for group in groups for run in group.runs]
    drawn = {"The score of each run": charts.scores_svg(groups, comparison)} if comparison else {}
    for run in runs if len(runs) <= _NAMED_RUNS else ():
        if run.is_a_race and np.isfinite(run.history["eval_return"]).any():
            drawn["The race" + (f" of {run.folder.path}" if len(runs) > 1 else "")] = charts.race_svg(run)
    if any(run.generations for run in runs):
        if limits := close_up([group.runs for group in groups]):
            for x in ("env_steps", "seconds"):
                drawn[f"Close-up against {charts.AXES[x]}"] = charts.close_up_svg(groups, x, limits)
        shown = runs[0].measure.title()
        drawn |= {f"{shown} against {label}": charts.returns_svg(groups, x) for x, label in charts.AXES.items()}
        for surrogate in sorted({run.surrogate for run in runs if run.surrogate}):
            drawn[f"Return in the {surrogate}, not a real score"] = charts.surrogate_returns_svg(groups, surrogate)
        drawn["Step size"] = charts.step_size_svg(groups)
        recorded = {name for run in runs for name, values in run.history.items() if np.isfinite(values).any()}
        for column in sorted(
            name for name in recorded - {*COLUMNS, START, LEADER} if not name.startswith(PARAMETER_PREFIX)
        ):
            title = _TITLES.get(column, f"Info: {column.removeprefix(INFO_PREFIX)}")
            drawn[title] = charts.column_svg(groups, column, title.removeprefix("Info: "))
    if any(run.test for run in runs):
        drawn["Spread of test returns"] = charts.test_returns_svg(groups)
    return drawn


def _of_goals(runs: Sequence[StoredRun]) -> dict[str, bytes]:
    return {
        f"{run.folder.path}: " * (len(runs) > 1) + caption: svg
        for run in (runs if len(runs) <= _NAMED_RUNS else ())
        for caption, svg in goal_charts(run).items()
    }


def _worst_episodes(run: StoredRun) -> tables.Cells | None:
    """With what they drew."""
    if not run.test or not (draws := run.test.get("draws")):
        return None
    returns = np.array(run.test["returns"])
    rows = [
        [str(seed), format_return(returns[seed]), *(describe_value(each[seed]) for each in draws.values())]
        for seed in worst_seeds(returns, 0)
    ]
    return [["Seed", "Return", *draws], *rows]


def _courses(groups: list[charts.Group]) -> dict[str, bytes]:
    runs = [run for group in groups for run in group.runs if run.generations]
    in_order = [PARAMETER_PREFIX + name for run in runs for name in run.summary.get("parameters", ())]
    columns = {name for run in runs for name in run.history if name.startswith(PARAMETER_PREFIX)}
    places = {name: place for place, name in reversed(list(enumerate(in_order)))}
    ordered = sorted(columns, key=lambda name: (places.get(name.partition("[")[0], 0), name))
    return {"The parameters during the search": charts.parameters_svg(groups, ordered)} if columns else {}


def _label(group: charts.Group) -> str:
    """A few runs go by their names."""
    setting = group.setting
    if len(setting.runs) > _NAMED_RUNS:
        return f"{setting.label} ({len(setting.runs)} runs)"
    names = ", ".join(run.folder.path.resolve().name for run in setting.runs)
    return f"{names} ({setting.label})" if setting.values else names


def _facts(run: StoredRun) -> dict[str, Any]:
    history, summary, test = run.history, run.summary, run.summary.get("test")
    validations = history["eval_return"][np.isfinite(history["eval_return"])]
    best = summary.get("best_eval_return", validations.max() if len(validations) else None)
    outcome = {"Task": run.settings.get("task"), "Stopped" if summary else "State": run.state}
    outcome["Test"] = test and describe_score(test)
    if run.test:
        returns = np.array(run.test["returns"])
        outcome["95% interval"] = " to ".join(map(format_return, interval_of(returns) or ()))
        outcome["Worst seeds"] = ", ".join(map(str, worst_seeds(returns, 0)))
        outcome["Episode length"] = run.test["episode_length"] and f"{run.test['episode_length']:,.1f} steps"
        outcome["Info"] = ", ".join(describe_info(run.test["info"]))
    outcome |= describe_verdict(test or {}) | {"NOT MET": unmet_by_run(summary)}
    simulated = ", on the fast simulator" if run.settings.get("simulator") == "fast" else ""
    outcome["Rating" if run.is_rated else "Best validation"] = best is not None and format_return(best) + simulated
    if run.generations:
        outcome[f"In the {run.surrogate}"] = (
            run.surrogate and f"{format_return(history['return_mean'][-1])}, not a real score"
        )
        generations, episodes, steps = (history[column][-1] for column in ("generation", "episodes", "env_steps"))
        outcome["Trained"] = f"{generations:,.0f} generations, {episodes:,.0f} episodes, {steps:,.0f} steps"
        outcome["Time"] = format_duration(history["seconds"][-1])
    needs_python = "x" in summary or any(code.is_object for code in codes_in([*run.settings.values()]))
    outcome["Restarts"] = summary and str(summary["restarts"])
    return {
        "name": str(run.folder.path),
        "outcome": {label: value for label, value in outcome.items() if value},
        "error": summary.get("error"),
        "advice": advise(run),
        "starts": _starts(summary),
        "worst": (worst := _worst_episodes(run)),
        "replay": worst and shlex.join(["es-eval", str(run.folder.path), "--seed", worst[1][0], "--plot", "worst.png"]),
        "parameters": {name: describe_value(value) for name, value in summary.get("parameters", {}).items()},
        "on_bounds": describe_bounds(summary.get("parameters_on_bounds", {})),
        "ranks": summary.get("ranks", ()),
        "settings": {name: _as_text(value) for name, value in run.settings_that_apply.items()},
        "versions": ", ".join(f"{name} {version}" for name, version in summary.get("versions", {}).items()),
        "command": run.settings and not needs_python and shlex.join(["es-train", "--config", str(run.folder.config)]),
    }


def _starts(summary: dict[str, Any]) -> tables.Cells | None:
    cells = [["Start", "Steps", "Best validation"]]
    for start in summary.get("starts", ()):
        name = f"{start['number']}{' (the winner)' * (start['number'] == summary['winner'])}: {start['label']}"
        best = start["best_eval_return"]
        cells.append([name, f"{start['env_steps']:,}", "" if best is None else format_return(best)])
    return cells if len(cells) > 1 else None


def _as_text(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) < _LONGEST_SETTING else brief(value)


def _clip(runs: Sequence[StoredRun], trust: bool) -> dict[str, Any] | None:
    """Of the run with the best test. A report is still worth having without one."""
    with_policy = [run for run in runs if run.folder.best.exists()]
    if not with_policy:
        return None
    from es_controller.reports.showing import at_work

    run = max(with_policy, key=lambda run: run.test["mean"] if run.test else -np.inf)
    try:
        kind, content, caption = at_work(run, trust)
    except (UsageError, RunError) as error:
        return {"url": None, "caption": f"No clip: {error}", "is_wide": False}
    return {"url": data_url(kind, content), "caption": f"{run.folder.path}: {caption}", "is_wide": kind != "webp"}
