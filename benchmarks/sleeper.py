"""A task that takes time but no CPU, so that many ranks can work on few cores."""

import time

import gymnasium
import numpy as np


class Sleeper(gymnasium.Env):
    """One step of 0.2 to 1.8 times `seconds`, which depends on the candidate."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, seconds=0.1):
        self.seconds = seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype(np.float32), {}

    def step(self, action):
        time.sleep(self.seconds * (0.2 + 1.6 * (abs(float(action[0])) * 1e4 % 1)))
        return np.zeros(1, np.float32), float(action[0]), True, False, {}


gymnasium.register("Sleeper-v0", Sleeper, max_episode_steps=1)
