"""For a `Scorer`: rank 0 plays whatever batches the user's process asks for."""

from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.problem import Problem
from es_controller.evaluators.workload import Workload


class Serving(Workload):
    def __init__(self, problem: Problem, episode_timeout: float | None) -> None:
        self.problem, self.episode_timeout = problem, episode_timeout

    def run(self, evaluator: Evaluator, listener: Any, restarts: int) -> dict[str, Any]:
        """Each call back brings the last outcomes, or None after a launch, and fetches a batch, or None to end."""
        outcomes, has_served = None, False
        listener.saved(0)
        while batch := listener.call_back(outcomes):
            outcomes = evaluator.evaluate(batch)
            if not has_served:  # so that a later death counts as a new one
                listener.saved(has_served := True)
        return {}
