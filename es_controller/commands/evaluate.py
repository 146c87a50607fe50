"""One `es-eval` from start to end."""

import os
from collections.abc import Callable

from es_controller.commands.ranks import run_on_ranks
from es_controller.config.scoring import ScoringOptions
from es_controller.core.events import Ending
from es_controller.core.seeds import TEST_SEEDS
from es_controller.core.versions import versions
from es_controller.envs.task import Task
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.launcher.joined import joining
from es_controller.launcher.signals import StopRequest
from es_controller.training.scoring import Scoring
from es_controller.ui.console import Console


def run_evaluation(
    source: str | os.PathLike,
    options: ScoringOptions,
    console: Console,
    stop: StopRequest,
    choose_task: Callable[[Task], Task] = lambda stored: stored,
) -> Ending:
    with joining(stop) as joined:
        if joined and not joined.leads:
            return Ending()
        with stop.abruptly():
            policy = read_policy(source)
            task, findings = policy.fitted_to(choose_task(policy.task), options.reuse_env, options.max_steps)
        for note in _notes(policy, options.seeds):
            console.say(f"Note: {note}")
        for warning in findings.warnings:
            console.warn(warning)
        scoring = Scoring(policy, task, options.seeds)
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
