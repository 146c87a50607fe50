"""Training, in the form that travels to rank 0."""

from dataclasses import dataclass
from typing import Any

from es_controller.events import Listener
from es_controller.pool.pool import Pool
from es_controller.store.run_folder import RunFolder
from es_controller.tasks.spec import TaskSpec
from es_controller.training.plan import Plan
from es_controller.training.trainer import Trainer


@dataclass
class Training:
    plan: Plan
    folder: RunFolder
    deadline: float | None
    _trainer: Trainer | None = None

    @property
    def spec(self) -> TaskSpec:
        return self.plan.spec

    @property
    def episode_timeout(self) -> float | None:
        return self.plan.settings.episode_timeout

    def carry_out(self, pool: Pool, listener: Listener, restarts: int) -> dict[str, Any]:
        self._trainer = Trainer(self.plan, self.folder, pool, listener, self.plan.restarts + restarts)
        return self._trainer.train(self.deadline)

    def save_after(self, trouble: BaseException) -> dict[str, Any] | None:
        return self._trainer.save_after(trouble) if self._trainer else None
