"""A run's policy at work, for its report: a clip or, if the task cannot be drawn, a trace."""

import contextlib
import dataclasses

import numpy as np

from es_controller.errors import RunError, UsageError
from es_controller.formats.policy_file import SavedPolicy, read_policy
from es_controller.reports.filming import Film
from es_controller.reports.stored_run import StoredRun
from es_controller.reports.trace_picture import trace_picture
from es_controller.reports.traces import record
from es_controller.reports.video import clip_webp
from es_controller.support import seeds

_MOST_STEPS = 5000


def at_work(run: StoredRun, trust: bool) -> tuple[str, bytes, str]:
    """The picture's kind, its content and a caption."""
    policy = read_policy(run.folder.best)
    policy.check_trust(run.folder.path, trust, policy.task)
    task, findings = policy.fitted_to(policy.task)
    if findings.can_be_filmed:
        return "webp", clip_webp(Film(policy), seed=0), "the start of seed 0"
    policy, task = (
        policy.with_model(None),
        dataclasses.replace(task, step_limit=min(task.step_limit or _MOST_STEPS, _MOST_STEPS)),
    )
    trained, start = record(policy, task, [0]), None
    with contextlib.suppress(UsageError, RunError):  # it may fail at once, or its file may be gone
        start = record(_starting_policy(run, policy), task, [0])
    return "svg+xml", trace_picture(trained, "svg", start), "the episode of seed 0"


def _starting_policy(run: StoredRun, best: SavedPolicy) -> SavedPolicy:
    architecture = best.architecture
    if init := run.settings.get("init"):
        first = read_policy(run.folder.start if run.folder.start.exists() else init)
        if (first.params.shape, first.normaliser.shape) != (best.params.shape, best.normaliser.shape):
            raise UsageError(f"{init} is no longer the policy at which the run began.")
        return dataclasses.replace(best, params=first.params, normaliser=first.normaliser)
    if architecture.parameters:
        return dataclasses.replace(best, params=architecture.parameters.vector(run.settings.get("param", {})))
    rng = seeds.generator(run.settings.get("seed", 0), seeds.Stream.INITIAL_PARAMETERS)
    params, blank = architecture.build().initial(rng), np.zeros(best.normaliser.shape)
    return dataclasses.replace(best, params=params.astype(np.float32), normaliser=architecture.normaliser(blank, 0, 0))
