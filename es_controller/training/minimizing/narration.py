"""The lines before and after a run of `minimize`."""

from typing import Any

from es_controller.core.events import Ending
from es_controller.store.run_folder import RunFolder
from es_controller.support.units import counted, format_duration, listed
from es_controller.training.minimizing.planning import MinimizationPlan
from es_controller.training.narration import describe_search, launch_rows, parameter_rows, table, why_stopped


def opening(plan: MinimizationPlan, folder: RunFolder, workers: str) -> list[str]:
    point = f"a point{'' if plan.space.is_linear else ' within bounds'}, {counted(len(plan.x0), 'parameter')}"
    point = listed(list(plan.parameters.declared)) if plan.parameters else point
    point += f", under {counted(count, 'constraint')}" if (count := len(plan.function.constraints)) else ""
    rows = {"Minimize": f"{plan.function.code.short}, over {point}", "Search": describe_search(plan)}
    return table(rows | launch_rows(plan, folder, workers))


def closing(
    plan: MinimizationPlan, folder: RunFolder, ending: Ending, summary: dict[str, Any], advice: list[str]
) -> list[str]:
    calls = summary.get("nfev", summary["episodes"])
    spent = f"{counted(summary['generations'], 'generation')}, {counted(calls, 'evaluation')}"
    rows = {
        "Stopped": why_stopped(plan, ending, summary["stop_reason"]),
        "Spent": f"{spent}, {format_duration(summary['seconds'])}",
    }
    if summary["stop_reason"] == "flat":
        rows["Stopped"] = "flat (f had the same value at every point, however wide the steps)"
    if summary["stop_reason"] == "converged" and summary.get("has_equal_values"):
        rows["Stopped"] = "converged (the candidates' values are equal)"
    if "fun" in summary:
        rows["Best"] = f"{summary['fun']:.10g}"
    rows |= parameter_rows(summary)
    if summary["stop_reason"] in ("interrupted", "failed"):
        rows["Resume"] = f"call minimize again with out={str(folder.path)!r}, resume=True"
    if summary.get("maxcv"):
        rows["NOT MET"] = f"no point kept the constraints; the nearest breaks one by {summary['maxcv']:.4g}"
    return table(rows)
