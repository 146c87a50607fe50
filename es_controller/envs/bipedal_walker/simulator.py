"""What the rest of the package may ask of this folder."""

from typing import TYPE_CHECKING, Any

from es_controller.envs.rigid_bodies.simulator import MachineSimulator

if TYPE_CHECKING:
    from es_controller.envs.rigid_bodies.lanes import MachineLanes


class WalkerSimulator(MachineSimulator):
    covered_arguments = ("hardcore",)
    is_optional = False

    def build(self, **arguments: Any) -> "MachineLanes":
        from es_controller.envs.bipedal_walker.lanes import WalkerLanes

        return WalkerLanes(aids=self.aids, **arguments)
