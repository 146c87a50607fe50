"""The simulator as Gymnasium environments: `es_controller/FastBipedalWalker-v0`, and Hardcore."""

import math

import numpy as np
from gymnasium.spaces import Box

from es_controller.envs.bipedal_walker.lanes import WalkerLanes
from es_controller.envs.rigid_bodies.env import MachineEnv

_METRES_BEHIND = 4.0


class FastBipedalWalker(MachineEnv):
    """BipedalWalker-v3's ground, observations, actions and rewards."""

    def __init__(self, render_mode: str | None = None, hardcore: bool = False) -> None:
        super().__init__(WalkerLanes(hardcore), render_mode)
        leg = [(-math.pi, math.pi), (-5, 5)] * 2 + [(0, 5)]
        low, high = np.array([(-math.pi, math.pi), *[(-5, 5)] * 3, *leg, *leg, *[(-1, 1)] * 10], np.float32).T
        self.observation_space, self.action_space = Box(low, high), Box(-1, 1, (4,))

    def _left_of_the_picture(self) -> float:
        return self._lanes.value("x", 0) - _METRES_BEHIND
