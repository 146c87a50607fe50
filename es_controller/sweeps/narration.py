"""The lines before and after a sweep."""

import shlex
import textwrap
from collections.abc import Sequence

from es_controller.config.axes import shown
from es_controller.config.draws import Range
from es_controller.reports import tables
from es_controller.reports.comparison import label_of
from es_controller.support.code import Code
from es_controller.support.units import counted
from es_controller.sweeps.results import Results
from es_controller.sweeps.run_list import RunList
from es_controller.training.narration import table
from es_controller.training.plan import Plan
from es_controller.training.stopping import describe_rules

_MOST_ROWS = 30


def opening(run_list: RunList, plans: Sequence[Plan], workers: str) -> list[str]:
    design = run_list.design
    tasks = dict.fromkeys(shown(plan.settings.task.task) for plan in plans)
    varied = [
        f"{name} {axis if isinstance(axis, Range) else textwrap.shorten(', '.join(map(shown, axis)), 300)}"
        for name, axis in design.axes.items()
    ]
    numbers = textwrap.shorten(", ".join(map(str, design.seeds)), 50, placeholder=" ...")
    seeds = f"{counted(len(design.seeds), 'seed')} ({numbers})"
    if design.trials and design.changes_the_task:
        runs = f"{counted(design.trials, 'trial')} at random; they are different tasks, so none will be chosen"
    elif design.trials:
        final = f", the best {design.finalists} on {len(design.seeds_of_the_final)} more" if design.finalists else ""
        runs = f"{counted(design.trials, 'trial')} on seed {design.tuning_seed}{final}, then the best on {seeds}"
    else:
        runs = f"{design.run_count:,}: {counted(design.setting_count, 'setting')} x {seeds}"
    rules = dict.fromkeys(
        ", or ".join(text for reason, text in describe_rules(plan.settings.stop).items() if reason != "converged")
        for plan in plans
    )
    stops = next(iter(rules)) if len(rules) == 1 else "the rules of its own setting; es-train --dry-run shows them"
    finished = len(run_list.names()) - len(list(run_list.unsettled()))
    return table(
        {
            "Task": ", ".join(tasks),
            **({"Varies": "; ".join(varied)} if varied else {}),
            "Runs": runs + (f"; {finished:,} finished earlier" if finished else ""),
            "Each stops": f"at {stops}",
            "Workers": workers,
            "Folder": str(run_list.folder.path),
        }
    )


def listing(run_list: RunList) -> list[str]:
    """For a dry run."""
    if run_list.design.trials:
        return ["The settings of each trial depend on the results of the trials before it."]
    return [
        f"{run_list.folder.run(planned.name).path}  {label_of(planned.varied | {'seed': planned.seed})}"
        + ("  (finished)" if run_list.ledger.is_settled(planned.name) else "")
        for planned in run_list.planned_runs()
    ]


def closing(run_list: RunList, results: Results, unfinished: int, was_stopped: bool) -> list[str]:
    folder, comparison, lines = run_list.folder, results.comparison, []
    if comparison.ranked:
        headings, *rows = tables.cells_of(comparison)
        shown_rows = {comparison.results.index(best) for best in comparison.ranked[:_MOST_ROWS]}
        kept = [row for place, row in enumerate(rows) if place in shown_rows or len(rows) <= _MOST_ROWS]
        notes = [line for sentence in comparison.conclusions() for line in textwrap.wrap(sentence, 79)]
        lines = ["", *tables.as_lines([headings, *kept]), "", *notes, *([""] if notes else [])]
    facts = {"Tables": f"{folder.runs}, {folder.results}"} if folder.runs.exists() else {}
    needs_python = any(isinstance(use.name, Code) and use.name.is_object for use in run_list.design.uses)
    if results.winner:
        facts["Best trial"] = f"{results.winner.name}: {label_of(results.winner.varied)}"
        facts["Use it"] = "" if needs_python else shlex.join(["es-train", "--config", str(folder.best_config)])
    if not unfinished:
        facts["Report"] = str(folder.report)
    else:
        facts["Unfinished"] = counted(unfinished, "run") + ("" if was_stopped else ", which other jobs have taken")
        again = f"call sweep again with out={str(folder.path)!r}, resume=True"
        facts["Resume"] = again if needs_python else shlex.join(["es-sweep", "--out", str(folder.path), "--resume"])
    return lines + table(facts)
