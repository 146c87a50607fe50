"""What the engine's simulators share."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import gymnasium

from es_controller.envs.task_simulator import TaskSimulator

if TYPE_CHECKING:
    from es_controller.envs.rigid_bodies.lanes import MachineLanes


@dataclass(frozen=True, kw_only=True)
class MachineSimulator(TaskSimulator):
    covered_arguments: ClassVar[tuple[str, ...]]
    episode_seconds: ClassVar[float] = 0.0005

    @abc.abstractmethod
    def build(self, **arguments: Any) -> "MachineLanes":
        """With those that Gymnasium's environment would get."""

    def features(self) -> "MachineLanes":
        spec = gymnasium.spec(self.task.id)
        lanes = self.build(**spec.kwargs | dict(self.task.arguments))
        lanes.step_limit = spec.max_episode_steps
        return lanes

    def disagreement(self) -> str | None:
        from es_controller.envs.rigid_bodies.agreement import disagreement

        return disagreement(self.task, type(self)(task=self.task).features())

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        return [key for key in arguments if key not in self.covered_arguments]
