"""The training aids of the simulator. The defaults are those of the ordinary course."""

import functools
from dataclasses import dataclass

import numpy as np

from es_controller.core.backend import SimulatorAids
from es_controller.core.environment import Info
from es_controller.core.metrics import AIDED_RETURN, FAILED, RETURN, STALLED, STEPS
from es_controller.zoo.bipedal_walker.names import EFFORT_COST, FALL_COST, PAY_A_METRE, TILT_COST

Schedule = tuple[tuple[int, ...], tuple[float, ...]]  # generations, then the values there


@dataclass(frozen=True)
class WalkerAids(SimulatorAids):
    steepest_lean: float = 0.6  # radians. Beyond this or the next, it counts as fallen, as it does when it stalls
    lowest_hull: float = 1.3  # metres
    fall_cost: Schedule = (1400, 1700), (30.0, 60.0)
    # A course is short and rough, and ends where this pace leads. Past that pace only thrift pays, as it does on the
    # full course; paying for more speed breeds runners that fall.
    pace: Schedule = (1400, 1700, 2000, 2200), (0.1, 0.09, 0.09, 0.08)  # metres a step
    course_steps: Schedule | None = None  # the time for a course, where that is less than the step limit
    flat_points: int = 12
    roughness: float = 1.15
    motor_noise: float = 0.02  # standard deviation
    opening_noise: float = 0.5  # the most that is added to each motor in the first steps
    # Early on effort is free and a runner's crouch is paid. Else the search learns to dive, or to limp in the splits.
    effort_cost: Schedule = (0, 100, 400, 700, 1100), (0.0, EFFORT_COST, 0.08, 0.08, 0.11)
    crouch_pay: Schedule = (300, 600), (0.8, 0.0)  # a step
    crouch_angles: tuple[float, ...] = 0.4, -0.2, 0.85, -0.2  # of each leg's hip and knee, as they are observed
    # A joint at an end of its range bears weight for free, but a gait that keeps one there stays slow and unsafe.
    stiff_joint_cost: float = 1.0  # a step, beyond half of an episode's

    def judge(self, metrics: dict[str, float], info: Info, generation: int) -> None:
        fell = bool(info["fell"] or metrics[STALLED])
        fitness = PAY_A_METRE * info["distance"] - (0.0 if info["arrived"] and not fell else TILT_COST * info["tilt"])
        fitness += _value_at(self.crouch_pay, generation) * info["crouch"]
        fitness -= _value_at(self.effort_cost, generation) * info["effort"]
        fitness -= self.stiff_joint_cost * max(info["most_steps_at_a_stop"] - metrics[STEPS] / 2, 0.0)
        fitness -= _value_at(self.fall_cost, generation) if fell else 0.0
        metrics[AIDED_RETURN], metrics[FAILED] = fitness + (metrics[AIDED_RETURN] - metrics[RETURN]), fell
        metrics[RETURN] -= FALL_COST if fell and not info["fell"] else 0.0

    def step_limit(self, generation: int) -> int | None:
        return round(_value_at(self.course_steps, generation)) if self.course_steps else None

    def course_length(self, steps: int, generation: int) -> float:
        return _value_at(self.pace, generation) * steps

    def describe(self) -> list[str]:
        rewards = "other rewards for falls, effort and posture"
        course = ["a short course", "fewer solver passes", "motor noise", "random first steps"]
        return [*course, *(["rougher hills"] if self.roughness > 1 else []), rewards]


@functools.lru_cache(16)
def _value_at(schedule: Schedule, generation: int) -> float:
    return float(np.interp(generation, *schedule))
