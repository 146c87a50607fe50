"""Training, in the form that travels to rank 0."""

from typing import Any

from es_controller.core.evaluator import Evaluator
from es_controller.core.events import Listener
from es_controller.evaluators.workload import Workload
from es_controller.store.run_folder import RunFolder
from es_controller.training.plan import Plan
from es_controller.training.trainer import Trainer


class Training(Workload):
    def __init__(self, plan: Plan, folder: RunFolder, deadline: float | None) -> None:
        self.problem, self.episode_timeout, self.deadline = (
            plan.problem(),
            plan.settings.launch.episode_timeout,
            deadline,
        )
        self._plan, self._folder = plan, folder
        self._trainer: Trainer | None = None

    def run(self, evaluator: Evaluator, listener: Listener, restarts: int) -> dict[str, Any]:
        self._trainer = Trainer(self._plan, self._folder, evaluator, listener, self._plan.restarts + restarts)
        return self._trainer.train()

    def save_after(self, trouble: BaseException) -> dict[str, Any] | None:
        return self._trainer.save_after(trouble) if self._trainer else None
