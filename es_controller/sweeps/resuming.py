"""What a resumed sweep must not do to the runs that it has: lose them, or mix them with runs of another kind."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.config.options import flag, read_options
from es_controller.config.settings import BUDGETS
from es_controller.errors import UsageError
from es_controller.reports.stored_run import StoredRun
from es_controller.sweeps.run_list import RunList
from es_controller.training.plan import Plan
from es_controller.training.resolve import refuse_changes

_COUNTERS = dict(zip(BUDGETS, ("generation", "episodes", "env_steps", "seconds"), strict=True))


def check_resume(run_list: RunList, plans: Sequence[Plan], changed_flags: dict[str, Any], is_described: bool) -> None:
    """`is_described` says whether sweep.json was there, and so has been compared with the flags."""
    design = run_list.design
    is_tuning = design.trials and not design.changes_the_task
    for planned in run_list.planned_runs() if changed_flags or is_tuning else ():
        run = None
        with contextlib.suppress(UsageError):  # its own resume explains or repairs a damaged run
            run = StoredRun.read(run_list.folder.run(planned.name))
        if not (run and run.settings):
            continue
        if not is_described:
            refuse_changes(run.settings, read_options(planned.flags(design) | {"task": None}))
        if why := _has_gone_further(run, changed_flags):
            raise UsageError(f"Cannot resume, as {planned.name} {why}. For a new sweep, give a new --out.")
        then = run.identity if is_tuning and run.is_finished else None
        if then and (edits := plans[0].identity.changes_since(then, with_others=False)):
            raise UsageError(f"Cannot resume, as {edits[0]} since {planned.name}. For a new sweep, give a new --out.")


def _has_gone_further(run: StoredRun, rules: dict[str, Any]) -> str | None:
    for name in rules.keys() & _COUNTERS:
        used = run.history[_COUNTERS[name]]
        if np.any(used[:-1] >= rules[name]) or (name == "max_episodes" and np.any(used > rules[name])):
            return f"has gone past {flag(name)} {rules[name]:g}"
    for name in rules.keys() & {"target_return", "patience"}:
        if run.generations and rules[name] < run.settings.get(name, np.inf):
            return f"was trained without so strict a {flag(name)}"
    if run.test and rules.get("test_episodes", np.inf) < run.test["episodes"]:
        return f"has a test of {run.test['episodes']:,} episodes, which fewer --test-episodes would replace"
    return None
