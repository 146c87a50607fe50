"""What the rest of the package may ask of this folder."""

from typing import TYPE_CHECKING, Any

from es_controller.envs.rigid_bodies.simulator import MachineSimulator

if TYPE_CHECKING:
    from es_controller.envs.rigid_bodies.lanes import MachineLanes


class LanderSimulator(MachineSimulator):
    covered_arguments = ("continuous", "gravity", "enable_wind", "wind_power", "turbulence_power")

    def build(self, **arguments: Any) -> "MachineLanes":
        from es_controller.envs.lunar_lander.lanes import LanderLanes

        return LanderLanes(**arguments)
