"""The report: one HTML page with everything inside it. The template escapes every value."""

import base64
import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from es_controller.core.scores import SUCCESS, describe_info, describe_score, interval_of, worst_seeds
from es_controller.core.units import format_duration, format_return
from es_controller.errors import RunError, UsageError
from es_controller.formats.policy_file import read_policy
from es_controller.reports import charts
from es_controller.reports.advice import advise
from es_controller.reports.filming import Film
from es_controller.reports.stored_run import StoredRun
from es_controller.reports.video import clip_webp
from es_controller.store.history import COLUMNS, INFO_PREFIX, LENGTH

_TITLES = {LENGTH: "Episode length", INFO_PREFIX + SUCCESS: "Success rate"}


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render_report(runs: Sequence[StoredRun]) -> str:
    groups = charts.grouped(runs)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template("page.html").render(
        title=runs[0].folder.path.resolve().name if len(runs) == 1 else f"{len(runs)} runs",
        runs=[_facts(run) | {"group": group} for group in groups for run in group.runs],
        groups=[{"group": group, "label": _label(group, groups)} for group in groups],
        banded=len(groups) < len(runs),
        charts={title: data_url("svg+xml", svg) for title, svg in _charts(groups, runs).items()},
        clip=_clip(runs),
    )


def _charts(groups: list[charts.Group], runs: Sequence[StoredRun]) -> dict[str, bytes]:
    drawn = {}
    if any(run.generations for run in runs):
        drawn = {f"Return against {label}": charts.returns_svg(groups, x) for x, label in charts.AXES.items()}
        for stand_in in sorted({run.stand_in for run in runs if run.stand_in}):
            drawn[f"Return in the {stand_in}, not a real score"] = charts.stand_in_returns_svg(groups, stand_in)
        drawn["Step size"] = charts.step_size_svg(groups)
        recorded = {name for run in runs for name, values in run.history.items() if np.isfinite(values).any()}
        for column in sorted(recorded - set(COLUMNS)):
            title = _TITLES.get(column, f"Info: {column.removeprefix(INFO_PREFIX)}")
            drawn[title] = charts.column_svg(groups, column, title.removeprefix("Info: "))
    if any(run.test for run in runs):
        drawn["Spread of test returns"] = charts.test_returns_svg(groups)
    return drawn


def _label(group: charts.Group, groups: list[charts.Group]) -> str:
    """The runs' names, and the first settings in which they differ from other groups."""
    recipes = [each.runs[0].recipe for each in groups if each.runs[0].settings]
    ours = group.runs[0].recipe
    differing = [f"{name} {value}" for name, value in ours.items() if any(each.get(name) != value for each in recipes)]
    names = ", ".join(run.folder.path.resolve().name for run in group.runs)
    return f"{names} ({', '.join(differing[:3])})" if differing else names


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
        outcome["Episode length"] = "episode_length" in run.test and f"{run.test['episode_length']:,.1f} steps"
        outcome["Info"] = ", ".join(describe_info(run.test.get("info", {})))
    simulated = ", on the fast simulator" if run.settings.get("simulator") == "fast" else ""
    outcome["Best validation"] = best is not None and format_return(best) + simulated
    if run.generations:
        outcome[f"In the {run.stand_in}"] = (
            run.stand_in and f"{format_return(history['return_mean'][-1])}, not a real score"
        )
        generations, episodes, steps = (history[column][-1] for column in ("generation", "episodes", "env_steps"))
        outcome["Trained"] = f"{generations:,.0f} generations, {episodes:,.0f} episodes, {steps:,.0f} steps"
        outcome["Time"] = format_duration(history["seconds"][-1])
    outcome["Restarts"] = summary and str(summary["restarts"])
    return {
        "name": str(run.folder.path),
        "outcome": {label: value for label, value in outcome.items() if value},
        "error": summary.get("error"),
        "advice": advise(run),
        "ranks": summary.get("ranks", ()),
        "settings": {name: json.dumps(value, ensure_ascii=False) for name, value in run.settings.items()},
        "versions": ", ".join(f"{name} {version}" for name, version in summary.get("versions", {}).items()),
        "command": run.settings and shlex.join(["es-train", "--config", str(run.folder.config)]),
    }


def _clip(runs: Sequence[StoredRun]) -> dict[str, str | None] | None:
    """Of the run with the best test. A report is still worth having without one."""
    with_policy = [run for run in runs if run.folder.best.exists()]
    if not with_policy:
        return None
    run = max(with_policy, key=lambda run: run.test["mean"] if run.test else -np.inf)
    try:
        url = data_url("webp", clip_webp(Film(read_policy(run.folder.best)), seed=0))
    except (UsageError, RunError) as error:
        return {"url": None, "caption": f"No clip: {error}"}
    return {"url": url, "caption": f"{run.folder.path}: the start of seed 0"}
