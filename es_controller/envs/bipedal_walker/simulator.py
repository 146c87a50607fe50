"""What the rest of the package may ask of this folder."""

from collections.abc import Mapping
from typing import Any

from es_controller.core.environment import LaneEnvironment
from es_controller.core.simulator import Simulator
from es_controller.envs.bipedal_walker.aids import WalkerAids
from es_controller.envs.bipedal_walker.names import UNSIMULATED_FEATURES


class WalkerSimulator(Simulator):
    unsimulated_features = UNSIMULATED_FEATURES

    def features(self) -> LaneEnvironment:
        from es_controller.envs.bipedal_walker.courses import FullCourse, TrainingCourse

        return TrainingCourse(self.aids) if isinstance(self.aids, WalkerAids) else FullCourse()

    def disagreement(self) -> str | None:
        from es_controller.envs.bipedal_walker.agreement import disagreement

        return disagreement()

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        return [key for key, value in arguments.items() if key != "hardcore" or value]
