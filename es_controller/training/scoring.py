"""Scoring a saved policy: the raw return of full episodes on unmodified Gymnasium."""

from collections.abc import Sequence
from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy
from es_controller.problems.episodes import EpisodeProblem, Venue
from es_controller.search.scores import interval_of, score_of, worst_seeds
from es_controller.tasks.task import Task
from es_controller.training.meter import EpisodeMeter


class Scoring(Workload):
    def __init__(self, policy: SavedPolicy, task: Task, seeds: range, changes: Sequence[str] = ()) -> None:
        self._changes = list(changes)
        self.problem = EpisodeProblem(policy.architecture, {Purpose.TEST: Venue(task)})
        self._batch, self._task = Batch.of_one(Purpose.TEST, policy.params, policy.normaliser, seeds), task

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        metrics = evaluator.evaluate(self._batch, EpisodeMeter(listener, "evaluating")).metrics
        returns = metrics[RETURN]
        more = {"interval": interval_of(returns), "worst_seeds": worst_seeds(returns, self._batch.seeds[0])}
        score = score_of(metrics, self._task.step_limit)
        return {"env_id": str(self._task.id), **score, **more, "changed": self._changes}
