"""What the plan and the last lines say about a race."""

import shlex
from typing import Any

from es_controller.config.options import as_flags, flag
from es_controller.config.settings import LAUNCH_SETTINGS, STOP_RULES, Settings
from es_controller.support.units import counted, listed
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.racing.tuning import can_change_its_population, first_generation, planned_recipes

_TRIED = {
    "sigma": "first step sizes",
    "max_steps": "short episodes that lengthen",
    "reward_shift": "shifts of the reward if episodes can end early",
}


def opening_rows(plan: PolicyPlan) -> dict[str, str]:
    settings, table = plan.settings, plan.settings.as_table()
    tried = ["those policies"] * bool(plan.other_shapes)
    tried += [text for name, text in _TRIED.items() if name in settings.open]
    starts = counted(len(planned_recipes(plan)), "start") + (f", with {listed(tried)}" if tried else "")
    restarts = f"up to {table['search_restarts']}" if "search_restarts" in table else "more"
    later = f"; {restarts} after a stall" if table.get("search_restarts") != 0 else ""
    fixed = {name: table[name] for name in ("optimizer", "population", "episodes", "sigma") if name in table}
    search = ["CMA-ES"] * ("optimizer" in settings.open)
    search += [f"{name} {getattr(value, 'short', value)}" for name, value in fixed.items()]
    growing = [name for name in ("episodes", "population") if name in settings.open]
    if "population" in growing and not can_change_its_population(settings.optimizer.optimizer):
        search.append(f"{growing.pop()} {first_generation(plan)['population']}")
    search += [f"{listed(growing)} to suit the noise"] * bool(growing)
    return {
        "Race": f"{starts}{later} ({flag('adapt')} 0 for none)",
        "Search": f"{', '.join(search)}, seed {settings.search.seed}",
    }


def closing_rows(plan: PolicyPlan, summary: dict[str, Any]) -> dict[str, str]:
    if not summary.get("winner"):
        return {}
    winner, settings, usual = summary["starts"][summary["winner"] - 1], plan.settings, Settings.of({}).as_table()
    share = winner["env_steps"] / max(summary["env_steps"], 1)
    left_out = {"task", "adapt", "seed", "tensorboard", *STOP_RULES, *LAUNCH_SETTINGS}
    found = dict(winner["settings"])
    if plan.task.step_limit and not plan.task.ends_by_itself:  # there the flag would cut the test too
        found.pop("max_steps", None)
    values = settings.as_table() | found
    values = {name: x for name, x in values.items() if name in found or usual.get(name) != x}
    values = {name: x for name, x in values.items() if name not in left_out and x is not None}
    if plan.findings.fast_form:  # it is used unasked
        values.pop("simulator", None)
        values |= {} if settings.task.on_simulator else {"simulator": "gymnasium"}
    flags = as_flags({"adapt": False, **values, "search_restarts": 0, "max_generations": winner["generations"]})
    is_in_files = not any(code.is_object for code in settings.users_code)
    return {
        "Winner": f"start {winner['number']} of {len(summary['starts'])} ({winner['label']}), {share:.0%} of the steps",
        "Directly": shlex.join(["es-train", settings.task.task, *flags]) if is_in_files else "",
    }
