"""What the rest of the package may ask of this folder."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import gymnasium

from es_controller.core.environment import LaneEnvironment
from es_controller.envs.mujoco_tasks.aids import MujocoAids
from es_controller.envs.task import Task
from es_controller.envs.task_simulator import TaskSimulator


@dataclass(frozen=True, kw_only=True)
class MujocoSimulator(TaskSimulator):
    label: ClassVar[str] = "on MuJoCo without Python"
    episode_seconds: ClassVar[float] = 0.03
    needs: ClassVar[str] = "mujoco"
    gives_info: ClassVar[bool] = False

    def for_task(self, task: Task) -> Self:
        """Another model may need its own integrator to stay stable."""
        aids = self.aids
        if "xml_file" in task.arguments and isinstance(aids, MujocoAids):
            aids = dataclasses.replace(aids, cheap_physics=())
        return dataclasses.replace(self, task=task, aids=aids)

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        """The environment itself reads them, and the comparison with Gymnasium is made with them."""
        return [name for name in arguments if name == "render_mode"]

    def features(self) -> LaneEnvironment:
        from es_controller.envs.mujoco_tasks.lanes import MujocoLanes

        env: gymnasium.Env = self.task.make()
        return MujocoLanes(
            env.unwrapped, self.step_limit(env), self.aids if isinstance(self.aids, MujocoAids) else MujocoAids()
        )

    def disagreement(self) -> str | None:
        return dataclasses.replace(self, aids=MujocoAids()).compare_with_gymnasium(tolerance=1e-6)
