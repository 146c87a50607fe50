"""Scoring a saved policy: the raw return of full episodes on unmodified Gymnasium."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.core.metrics import RETURN
from es_controller.core.problem import Batch, Purpose
from es_controller.evaluators.workload import Workload
from es_controller.formats.policy_file import SavedPolicy
from es_controller.problems.episodes import EpisodeProblem, Venue
from es_controller.problems.grid import GridProblem
from es_controller.search.scores import info_means, interval_of, mean_of, worst_seeds
from es_controller.tasks.task import Task
from es_controller.training.figures import score_on
from es_controller.training.meter import EpisodeMeter


class Scoring(Workload):
    def __init__(self, policy: SavedPolicy, task: Task, seeds: range, changes: Sequence[str] = ()) -> None:
        self._changes, self._goal, self._seeds = list(changes), policy.goal, seeds
        self.problem = EpisodeProblem(policy.architecture, {Purpose.TEST: Venue(task)})
        self._batch, self._task = (
            Batch.of_one(
                Purpose.TEST, policy.params, policy.normaliser, seeds, parameter_type=policy.architecture.parameter_type
            ),
            task,
        )

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        metrics = evaluator.evaluate(self._batch, EpisodeMeter(listener, "evaluating")).metrics
        returns = metrics[RETURN]
        more = {"interval": interval_of(returns), "worst_seeds": worst_seeds(returns, self._batch.seeds[0])}
        score = score_on(self._task, self._goal, self._seeds, metrics)
        return {"env_id": str(self._task.id), **score, **more, "changed": self._changes}


class GridScoring(Workload):
    """Each cell has a policy and a venue. All play the same seeds."""

    def __init__(self, policies: Sequence[SavedPolicy], venues: Sequence[Venue], seeds: range) -> None:
        first, params = policies[0], {number: each.params for number, each in enumerate(policies)}
        self.problem = GridProblem(first.architecture, venues)
        self._batch = Batch(
            Purpose.TEST, len(params), params, seeds, first.normaliser, parameter_type=first.architecture.parameter_type
        )

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        metrics = evaluator.evaluate(self._batch, EpisodeMeter(listener, "evaluating")).by_candidate(self._batch.size)
        cells = []
        for cell in range(self._batch.size):
            own = {name: values[cell] for name, values in metrics.items()}
            is_valid = np.isfinite(returns := own[RETURN]).all()
            scores = (
                {"mean": mean_of(returns), "worst": float(returns.min())}
                if is_valid
                else dict.fromkeys(("mean", "worst"))
            )
            cells.append((scores, info_means(own)))
        return {"cells": cells}
