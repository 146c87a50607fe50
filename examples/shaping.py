"""Reward shaping: es-train MountainCar-v0 --no-preset --train-wrapper 'examples/shaping.py:PayForSpeed(weight=50)'

The search is guided by the shaped reward. Every return that you see is still the task's own.
"""

import gymnasium


class PayForSpeed(gymnasium.Wrapper):
    """Until the car first reaches the flag, all candidates score the same. Paying for speed tells them apart."""

    def __init__(self, env, weight=10):
        super().__init__(env)
        self.weight = weight

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward + self.weight * float(observation[1]) ** 2, terminated, truncated, info
