"""The state of `minimize`, which adds what it has learned about its constraints."""

import dataclasses

from es_controller.search.lagrangian import Lagrangian
from es_controller.store.run_folder import Checkpoint
from es_controller.training.minimizing.planning import MinimizationPlan
from es_controller.training.state import TrainingState


class MinimizationState(TrainingState):
    _plan: MinimizationPlan

    def __init__(self, plan: MinimizationPlan) -> None:
        super().__init__(plan)
        self.lagrangian = Lagrangian(plan.space.size) if plan.function.constraints else None
        self.constraints_at_x0: list[float] = []  # by which a resume knows them again

    def restart_search(self) -> None:
        super().restart_search()
        self.lagrangian = self.lagrangian and Lagrangian(self._plan.space.size)

    def _starts_as_checkpoint(self) -> Checkpoint:
        start = super()._starts_as_checkpoint()
        own = self.lagrangian and {"lagrangian": self.lagrangian.state(), "constraints_at_x0": self.constraints_at_x0}
        return dataclasses.replace(start, description=start.description | own) if own else start

    def _restore_starts(self, checkpoint: Checkpoint) -> str | None:
        if self.lagrangian:
            self.lagrangian.restore(checkpoint.description["lagrangian"])
            self.constraints_at_x0 = checkpoint.description["constraints_at_x0"]
        return super()._restore_starts(checkpoint)
