"""The evaluator that runs everything in this process. Nothing watches it for hangs."""

import socket
from collections.abc import Callable
from typing import Any

from es_controller.core.clock import awake_seconds
from es_controller.core.evaluator import OnProgress, ignore_progress
from es_controller.core.problem import Batch, Job, Outcomes, Problem
from es_controller.evaluators.runner import Runner, WorkDone

_PROGRESS_SECONDS = 0.1


class LocalEvaluator:
    workers = 1

    def __init__(self, problem: Problem) -> None:
        self._runner = Runner(0, self._report_progress, _PROGRESS_SECONDS)
        self._runner.prepare(problem)
        self._work, self._began = WorkDone(), awake_seconds()

    def evaluate(
        self, batch: Batch, on_progress: OnProgress = ignore_progress, meanwhile: Callable[[], None] | None = None
    ) -> Outcomes:
        if meanwhile:
            meanwhile()
        self._on_progress, self._episodes = on_progress, batch.episodes
        done = self._runner.run(Job(batch, range(batch.episodes)))
        self._work.add(done)
        return Outcomes(done.outcomes.table, dict(sorted(done.outcomes.extras.items())))

    def ranks(self) -> list[dict[str, Any]]:
        return [self._work.report(socket.gethostname(), awake_seconds() - self._began)]

    def _report_progress(self) -> None:
        self._on_progress(self._runner.finished, self._episodes)
