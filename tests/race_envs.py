"""Tasks with a trap each. Use them as `race_envs:Name`."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box


class Ledge(gymnasium.Env):
    """Each step costs, and a fall ends the episode: jumping off at once is a local optimum."""

    observation_space, action_space = Box(-2, 2, (1,)), Box(-1, 1, (1,))
    steps_taken = 0  # by all of them

    def __init__(self, spread=0.5):
        self.spread = spread

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = 0.3 + self.np_random.uniform(-self.spread, self.spread), 0
        return np.float32([self.place]), {}

    def step(self, action):
        Ledge.steps_taken += 1
        self.place, self.steps = 1.3 * self.place + 0.4 * action.item(), self.steps + 1
        has_fallen = abs(self.place) > 1.2
        return np.float32([self.place]), -abs(self.place) - 5 * has_fallen, has_fallen, self.steps == 8, {}


class Climb(gymnasium.Env):
    """It never ends, and pays for a large action."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), action.item(), False, False, {}
