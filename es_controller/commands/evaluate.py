"""One `es-eval` from start to end."""

import dataclasses
import os

from es_controller.commands.changed_task import task_to_score_on
from es_controller.commands.ranks import run_on_ranks
from es_controller.config.scoring import ScoringOptions
from es_controller.core.events import Ending
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.launcher.joined import joining
from es_controller.launcher.signals import StopRequest
from es_controller.support.code import changed_code
from es_controller.support.seeds import TEST_SEEDS
from es_controller.support.versions import versions
from es_controller.training.scoring import Scoring
from es_controller.ui.console import Console


def run_evaluation(source: str | os.PathLike, options: ScoringOptions, console: Console, stop: StopRequest) -> Ending:
    with joining(stop) as joined:
        if joined and not joined.leads:
            return Ending()
        with stop.abruptly():
            policy = read_policy(source).with_model(options.model)
            task, changes = task_to_score_on(policy.task, options)
            task, findings = policy.fitted_to(task, options.reuse_env, options.max_steps)
        for note in _notes(policy, options.seeds):
            console.say(f"Note: {note}")
        if changed := changed_code(policy.trained_with or {}, dataclasses.replace(policy, task=task).code_digests):
            console.warn(f"The code of {changed} has changed since this policy was trained.")
        for warning in findings.warnings:
            console.warn(warning)
        scoring = Scoring(policy, task, options.seeds, changes)
        return run_on_ranks(scoring, joined, options.workers, len(options.seeds), console, stop)


def _notes(policy: SavedPolicy, seeds: range) -> list[str]:
    notes = []
    trained_with, installed = policy.versions.get("gymnasium"), versions()["gymnasium"]
    if trained_with != installed:
        notes.append(f"the policy was made with Gymnasium {trained_with}, and this is {installed}. Scores may differ.")
    if policy.architecture.reads_reward:
        notes.append("this policy reads not only observations, but also the last reward.")
    if seeds[-1] >= TEST_SEEDS:
        notes.append(f"training and validation use seeds from {TEST_SEEDS:,} up, so these may not be unseen.")
    return notes
