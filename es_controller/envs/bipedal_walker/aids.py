"""The training aids of the simulator."""

import functools
from dataclasses import dataclass

import numpy as np

from es_controller.core.aids import Aids, PlayedEpisode, Verdict
from es_controller.envs.bipedal_walker.names import EFFORT_COST, FALL_COST, PAY_A_METRE, TILT_COST

Schedule = tuple[tuple[int, ...], tuple[float, ...]]  # generations, then the values there


@dataclass(frozen=True)
class WalkerAids(Aids):
    stall_steps: int | None = 80  # it counts as a fall, as do the next two
    steepest_lean: float = 0.6  # radians
    lowest_crouch: float = 1.3  # metres
    fall_cost: float = 30.0
    # A course is short and rough, and ends where this pace leads. Past that pace only thrift pays, as it does on the
    # full course; paying for more speed breeds runners that fall.
    pace: float = 0.0615  # metres a step
    flat_points: int = 12
    roughness: float = 1.3
    motor_noise: float = 0.05  # standard deviation
    opening_noise: float = 0.0  # the most that is added to each motor in the first steps
    obstacle_size: Schedule = (0,), (1.0,)
    # Early on effort is free and time upright is paid: else the search learns to stand or dive.
    effort_cost: Schedule = (0, 100, 250), (0.0, EFFORT_COST, 0.06)
    upright_pay: Schedule = (60, 200), (0.1, 0.0)

    def judge(self, episode: PlayedEpisode, generation: int) -> Verdict:
        info = episode.info
        fell = info["fell"] or episode.stalled
        credit = PAY_A_METRE * info["distance"] - (0.0 if info["arrived"] and not fell else TILT_COST * info["tilt"])
        fitness = credit + _value_at(self.upright_pay, generation) * info["poise"]
        fitness -= _value_at(self.effort_cost, generation) * info["effort"]
        unpaid_fall = FALL_COST if fell and not info["fell"] else 0.0
        return Verdict(episode.earned - unpaid_fall, fitness - self.fall_cost if fell else fitness, fell)

    def obstacle_size_in(self, generation: int) -> float:
        return _value_at(self.obstacle_size, generation)

    def describe(self) -> list[str]:
        rewards = "other rewards for falls, effort and staying upright"
        return [*super().describe(), "a short and rough course", "motor noise", rewards]


@functools.lru_cache(16)
def _value_at(schedule: Schedule, generation: int) -> float:
    return float(np.interp(generation, *schedule))
