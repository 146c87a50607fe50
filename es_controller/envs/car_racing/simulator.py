"""What the rest of the package may ask of this folder."""

from collections.abc import Mapping
from typing import Any

import gymnasium

from es_controller.core.environment import LaneEnvironment
from es_controller.core.simulator import FrameEnvironment, Simulator
from es_controller.envs.car_racing.names import LAP_SHARE


class CarSimulator(Simulator):
    def features(self) -> LaneEnvironment:
        from es_controller.envs.car_racing.block_lanes import BlockLanes

        return BlockLanes(self.aids)

    def frames(self, side: int) -> FrameEnvironment:
        from es_controller.envs.car_racing.frame_lanes import FrameLanes

        return FrameLanes(self.aids, side)

    def for_exploring(self, arguments: Mapping[str, Any]) -> gymnasium.Env:
        from es_controller.envs.car_racing.rolling_starts import RollingStarts

        return RollingStarts(continuous=arguments.get("continuous", True))

    def disagreement(self) -> str | None:
        from es_controller.envs.car_racing.agreement import disagreement

        return disagreement()

    def uncovered_arguments(self, arguments: Mapping[str, Any]) -> list[str]:
        covered = {"domain_randomize": False, "verbose": False, "lap_complete_percent": LAP_SHARE}
        return [key for key, value in arguments.items() if key != "continuous" and covered.get(key) != value]
