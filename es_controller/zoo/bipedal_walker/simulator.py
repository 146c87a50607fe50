"""The walker's environment: Gymnasium's full course or, with the training aids, a short and changed one."""

import math
from collections.abc import Sequence

import numpy as np
from gymnasium.spaces import Box

from es_controller.core.environment import Conditions, Info
from es_controller.zoo.bipedal_walker import walk
from es_controller.zoo.bipedal_walker.aids import WalkerAids
from es_controller.zoo.bipedal_walker.body import WALKER
from es_controller.zoo.bipedal_walker.names import FINISH, SPACING, START, TIME_LIMIT
from es_controller.zoo.bipedal_walker.terrain import Landscape, terrain
from es_controller.zoo.rigid_bodies.env import MachineEnv
from es_controller.zoo.rigid_bodies.ground import lay_out
from es_controller.zoo.rigid_bodies.machine import Passes
from es_controller.zoo.rigid_bodies.simulator import Course, MachineSimulator

_PASSES, _TRAINING_PASSES = Passes(velocities=24, positions=60), Passes(velocities=24, positions=12)
_OPENING_ROWS = 4  # of motor noise, at most
_CLOUD_DRAWS = 110  # Gymnasium makes them between the ground and the first push
_TOLD_AT_THE_END = "fell", "arrived", "effort", "crouch", "tilt", "most_steps_at_a_stop"


class WalkerSimulator(MachineSimulator):
    kernels, machine, spacing, tells_progress = walk, WALKER, SPACING, True

    def __init__(self, hardcore: bool = False, aids: WalkerAids | None = None) -> None:
        self._hardcore, self._aids = hardcore, aids
        super().__init__(walk.BLOCK, -10.0, _TRAINING_PASSES if self._aids else _PASSES)
        self.fresh_block["finish"] = FINISH
        self.fresh_block["steepest_lean"] = self._aids.steepest_lean if self._aids else math.inf
        self.fresh_block["lowest_hull"] = self._aids.lowest_hull if self._aids else -math.inf
        self.fresh_block["crouch_angles"] = np.reshape((self._aids or WalkerAids()).crouch_angles, (-1, 1))

    def course(self, rng: np.random.Generator) -> Course:
        aids, landscape = self._aids, Landscape(self._hardcore)
        if aids:
            landscape = Landscape(self._hardcore, aids.flat_points, aids.roughness)
        heights, boxes = terrain(rng, landscape)
        rng.random(_CLOUD_DRAWS)
        push, draws = rng.uniform(-5, 5), np.zeros((1, walk.MOTORS + 1))
        if aids:
            draws = rng.normal(0, aids.motor_noise, (TIME_LIMIT // walk.NOISE_STEPS, walk.MOTORS + 1))
            draws[: rng.integers(_OPENING_ROWS + 1)] += rng.uniform(-1, 1, walk.MOTORS + 1) * aids.opening_noise
        draws[0, walk.PUSH] = push
        return Course(lay_out(heights, SPACING, boxes if self._hardcore else None), draws)

    def start(self, episodes: Sequence[Conditions]) -> None:
        if self._aids:
            length = self._aids.course_length(episodes[0].step_limit, episodes[0].generation)
            self.fresh_block["finish"] = min(START + length, FINISH)
        super().start(episodes)

    def finish(self, row: int) -> Info:
        info = {name: self.value(name, row) for name in _TOLD_AT_THE_END}
        return info | {"distance": min(self.value("x", row), self.value("finish", row)) - START}


def as_gymnasium_env(render_mode: str | None = None, hardcore: bool = False) -> MachineEnv:
    """`es_controller/FastBipedalWalker-v0`, with BipedalWalker-v3's ground, observations, actions and rewards."""
    leg = [(-math.pi, math.pi), (-5, 5)] * 2 + [(0, 5)]
    low, high = np.array([(-math.pi, math.pi), *[(-5, 5)] * 3, *leg, *leg, *[(-1, 1)] * 10], np.float32).T
    return MachineEnv(WalkerSimulator(hardcore), (Box(low, high), Box(-1, 1, (4,))), render_mode, metres_behind=4.0)
