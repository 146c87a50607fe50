"""The training aids of the MuJoCo tasks."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from es_controller.core.backend import SimulatorAids
from es_controller.core.environment import Info
from es_controller.core.metrics import AIDED_RETURN, STEPS

# A stretch of the search that gives up some accuracy for speed: until this generation, a time step is up to this many
# times as long as the model's own, with the integrator of this name. Euler's takes a quarter of the time of RK4.
CheapPhysics = tuple[int, int, str]
_FOR_GOOD = 10_000  # generations, which no budget of a preset reaches


@dataclass(frozen=True)
class MujocoAids(SimulatorAids):
    cheap_physics: tuple[CheapPhysics, ...] = ()  # in their order. The true physics follow the last
    fallen_pay: float | None = None  # the most that a step earns if the episode ends in a fall: else it learns to dive

    def for_arguments(self, arguments: Mapping[str, Any]) -> Self:
        """Another model may need its own integrator to stay stable, and another reward has another scale."""
        aids = dataclasses.replace(self, cheap_physics=()) if "xml_file" in arguments else self
        has_another_reward = any(word in name for name in arguments for word in ("weight", "unhealthy", "xml_file"))
        return dataclasses.replace(aids, fallen_pay=None) if has_another_reward else aids

    def judge(self, metrics: dict[str, float], info: Info, generation: int) -> None:
        if self.fallen_pay is not None and info["fell"]:
            metrics[AIDED_RETURN] = min(metrics[AIDED_RETURN], self.fallen_pay * metrics[STEPS])

    def physics_in(self, generation: int) -> CheapPhysics | None:
        return next((each for each in self.cheap_physics if generation < each[0]), None)

    def describe(self) -> list[str]:
        spans = ["throughout" if x >= _FOR_GOOD else f"for {x:,} generations" for x, *_ in self.cheap_physics[-1:]]
        cheap = [f"a cheaper integrator {span}" for span in spans]
        fall = ["little pay for the speed before a fall"] if self.fallen_pay is not None else []
        return [*fall, *cheap]
