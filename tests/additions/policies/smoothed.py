"""A new model, for test_extending.py."""

import numpy as np

from es_controller.core.model import Model


class Smoothed(Model):
    """A linear rule for one action, behind a low-pass filter."""

    name = "smoothed"

    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space)
        self.size = observation_space.shape[0]

    def reset(self):
        self.level = 0.0

    def act(self, params, observation):
        self.level = 0.5 * self.level + 0.5 * float(params @ (observation / self.observation_space.high))
        return np.clip([self.level], self.action_space.low, self.action_space.high).astype(np.float32)
