"""A task that takes time but no CPU, so that many ranks can work on few cores."""

import time

import gymnasium
import numpy as np


class Sleeper(gymnasium.Env):
    """One step of 2 to 20 ms, times `stretch`, which depends on the candidate and the seed."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, stretch=1):
        self.stretch = stretch

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype(np.float32), {}

    def step(self, action):
        time.sleep(self.stretch * (0.002 + 0.018 * (abs(float(action[0])) * 1e4 % 1)))
        return np.zeros(1, np.float32), float(action[0]), True, False, {}


gymnasium.register("Sleeper-v0", Sleeper, max_episode_steps=1)
