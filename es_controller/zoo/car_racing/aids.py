"""The training aids of the simulator. Rare crashes decide the mean, so most of them are aimed at those."""

from dataclasses import dataclass

from es_controller.core.backend import SimulatorAids
from es_controller.core.environment import Info
from es_controller.core.metrics import AIDED_RETURN, FAILED


@dataclass(frozen=True)
class CarAids(SimulatorAids):
    steering_noise: float = 0.1  # standard deviation; it teaches the policy to recover
    track_choices: int = 30  # the most twisted of these is driven; half of all crashes are on a tenth of the tracks
    missed_tile_penalty: float = 20.0  # a missed tile takes only 3 from a cut-off episode, but 35 from a full one
    # The next two grow to their full size by this generation. Early on they only slow the search.
    strict_from: int = 200
    unfinished_penalty: float = 300.0
    full_margin: float = 0.8  # a wheel must reach this far into a tile, so that cutting a corner keeps a reserve

    def margin(self, generation: int) -> float:
        return self.full_margin * self._strictness(generation)

    def judge(self, metrics: dict[str, float], info: Info, generation: int) -> None:
        metrics[FAILED] = not info["lap_finished"]
        unfinished = self.unfinished_penalty * self._strictness(generation) if metrics[FAILED] else 0.0
        metrics[AIDED_RETURN] -= unfinished + self.missed_tile_penalty * info["missed_tiles"]

    def describe(self) -> list[str]:
        penalties = "penalties for missed tiles and unfinished laps"
        twisted = ["more twisted tracks"] if self.track_choices > 1 else []
        return [*twisted, "steering noise", "tiles that are harder to reach", penalties]

    def _strictness(self, generation: int) -> float:
        return min(generation / self.strict_from, 1.0)
