"""A torch network on pixels: es-train examples/torch_cnn.py:Spot --model examples/torch_cnn.py:cnn"""

import gymnasium
import numpy as np
from torch import nn

SIDE = 8


class Spot(gymnasium.Env):
    """Say whether the bright spot is in the left or the right half of the picture."""

    observation_space = gymnasium.spaces.Box(0, 1, (SIDE, SIDE))
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.new_picture(), {}

    def step(self, action):
        reward, self.steps = float(action == (self.column >= SIDE // 2)), self.steps + 1
        return self.new_picture(), reward, False, self.steps == 10, {}

    def new_picture(self):
        picture, (row, self.column) = np.zeros((SIDE, SIDE), np.float32), self.np_random.integers(SIDE, size=2)
        picture[row, self.column] = 1
        return picture


def cnn(observation_space, action_space):
    """It gets the normalised features as one vector, and gives a score for each action."""
    return nn.Sequential(
        nn.Unflatten(-1, (1, SIDE, SIDE)),
        nn.Conv2d(1, 2, kernel_size=2, stride=2),
        nn.ReLU(),
        nn.AvgPool2d(2),
        nn.Flatten(-3),
        nn.Linear(8, action_space.n),
    )
