"""What a front or a grid leaves in the run folder: members.csv, and the policies in members.h5."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.metrics import RETURN, Metrics
from es_controller.core.problem import Purpose
from es_controller.formats.policy_file import encode_members
from es_controller.search.archives import Member
from es_controller.search.objectives import mean_of_the_lowest, values_of
from es_controller.store.history import as_csv
from es_controller.store.run_folder import RunFolder
from es_controller.support.units import as_text
from es_controller.training.exploring.state import new_archive
from es_controller.training.plan import Snapshot
from es_controller.training.policy_plan import PolicyPlan
from es_controller.training.stopping import Progress

_FEWEST_EPISODES, _WITHOUT_A_TEST, _MOST_IN_ALL = 8, 100, 5_000_000
_SHARE_OF_THE_BUDGET = 0.5


def episodes_to_judge(plan: PolicyPlan, members: int, progress: Progress) -> int:
    """Those of a test, unless so many members would cost more than half the run, or half the usual budget."""
    wanted = plan.settings.evaluation.test_episodes or max(_WITHOUT_A_TEST, plan.goal.enough_episodes)
    if plan.settings.conditions.fixed_episode is not None:
        return 1
    steps = max(progress.env_steps, plan.venues[Purpose.VALIDATION].backend.usual_steps)
    affordable = min(_SHARE_OF_THE_BUDGET * steps * progress.episodes / max(progress.env_steps, 1), _MOST_IN_ALL)
    return min(wanted, max(int(affordable / members), _FEWEST_EPISODES))


def write_members(
    folder: RunFolder, plan: PolicyPlan, policies: Sequence[Snapshot], metrics: Metrics
) -> tuple[Snapshot, dict[str, Any]]:
    """Returns the headline, and what the summary says. If none keeps the requirements, the nearest stays."""
    goal, archive = plan.goal, new_archive(plan.goal)
    figures, is_met = goal.figures(metrics), np.ones(len(policies), bool)
    for rule in goal.rules:
        is_met &= goal.is_met(rule, metrics)
    rows = np.flatnonzero(
        is_met & np.isfinite(figures[:, : len(goal.aims)]).all(axis=1) & ~np.isnan(figures).any(axis=1)
    )
    archive.admit([Member(np.array(row), 0, 0.0) for row in rows], figures[rows])
    kept = [int(each.params) for each in archive.members] or [int(goal.shortfall(metrics).argmin())]
    headline = archive.headline() if archive.members else 0

    keys = dict.fromkeys((RETURN, *goal.named, *plan.task.info))
    columns = {key: mean_of_the_lowest(values_of(metrics, key), None) for key in keys}
    columns |= {f"cvar_{key}": sign * figures[:, at] for at, (key, sign) in enumerate(goal.aims) if goal.cvar}
    table = [["" if math.isnan(x) else x for x in row] for row in np.transpose(list(columns.values()))[kept].tolist()]
    folder.write(folder.members, encode_members([plan.as_saved(policies[row]) for row in kept]))
    folder.write(
        folder.members_table, as_csv([["member", *map(as_text, columns)], *([n, *row] for n, row in enumerate(table))])
    )
    about = {"count": len(kept), "episodes": metrics[RETURN].shape[1], "best": headline}
    if goal.axes:
        about["coverage"] = len(archive.members) / math.prod(axis.cells for axis in goal.axes)
    return policies[kept[headline]], about
