"""One `es-eval` from start to end."""

import dataclasses
import os

from es_controller.commands import tracing
from es_controller.commands.changed_task import open_for_scoring
from es_controller.commands.ranks import run_on_ranks
from es_controller.commands.score_map import ScoreMap
from es_controller.config.scoring import ScoringOptions
from es_controller.core.events import Ending
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy
from es_controller.launcher.joined import joining
from es_controller.launcher.signals import StopRequest
from es_controller.support.seeds import TEST_SEEDS
from es_controller.support.versions import versions
from es_controller.training.scoring import Scoring
from es_controller.ui.console import Console


def run_evaluation(
    source: str | os.PathLike | None, options: ScoringOptions, console: Console, stop: StopRequest
) -> tuple[Ending, bool]:
    """Also returns whether an episode could be filmed."""
    with joining(stop) as joined:
        if joined and not joined.leads:
            return Ending(), False
        with stop.abruptly():
            tracing.check_the_files(options)
            policy, task, changes = open_for_scoring(source, options)
            grid = ScoreMap(policy, task, options) if options.vary else None
            task, findings = policy.fitted_to(grid.first_task if grid else task, options.reuse_env, options.max_steps)
        now = findings.identity(task, [policy.architecture.users_code])
        if edits := (dataclasses.replace(now, episode={}) if changes or grid else now).changes_since(policy.identity):
            console.warn(f"The task has changed since this policy was trained: {', '.join(edits)}.")
        if policy.architecture.reads_reward:
            console.say("Note: this policy reads not only observations, but also the last reward.")
        for warning in (*_doubts(policy, options.seeds), *findings.warnings):
            console.warn(warning)

        def launch(workload: Workload, most_workers: int) -> Ending:
            return run_on_ranks(workload, joined, options.workers, most_workers, console, stop)

        if grid:
            return grid.run(task, findings, launch), False
        ending = launch(Scoring(policy, task, options.seeds, [*changes, *edits]), len(options.seeds))
        if ending.result and (options.trace or options.plot):
            with stop.abruptly():
                ending.result["written"] = tracing.write_the_files(policy, task, options)
        return ending, findings.can_be_filmed


def _doubts(policy: SavedPolicy, seeds: range) -> list[str]:
    notes = []
    trained_with, installed = policy.versions.get("gymnasium"), versions()["gymnasium"]
    if trained_with != installed:
        notes.append(f"The policy was made with Gymnasium {trained_with}, and this is {installed}. Scores may differ.")
    if seeds[-1] >= TEST_SEEDS:
        notes.append(f"Training and validation use seeds from {TEST_SEEDS:,} up, so these may not be unseen.")
    return notes
