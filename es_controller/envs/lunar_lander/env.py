"""The simulator as Gymnasium environments: `es_controller/FastLunarLander-v0`, and the continuous one."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.envs.lunar_lander.lanes import LanderLanes
from es_controller.envs.rigid_bodies.env import MachineEnv


class FastLunarLander(MachineEnv):
    """LunarLander-v3's ground, wind, observations, actions and rewards. It takes the same arguments."""

    def __init__(self, render_mode: str | None = None, continuous: bool = False, **weather: Any) -> None:
        super().__init__(LanderLanes(continuous, **weather), render_mode)
        self.continuous = continuous  # Gymnasium's heuristic reads it
        high = np.array([2.5, 2.5, 10, 10, math.tau, 10, 1, 1], np.float32)
        self.observation_space = Box(np.array([*-high[:-2], 0, 0], np.float32), high)
        self.action_space = Box(-1, 1, (2,)) if continuous else Discrete(4)
