"""A plant and a controller of your own: es-train examples/tank.py:Tank --model examples/tank.py:Pid"""

import gymnasium
import numpy as np

import es_controller as es


class Tank(gymnasium.Env):
    """A pump must hold a leaking tank at a level. The observation is how far below that level it is."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gymnasium.spaces.Box(0, 1, (1,))

    def __init__(self, leak=0.05):
        self.leak = leak

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level, self.wanted, self.steps = 0.0, self.np_random.uniform(0.5, 1.5), 0
        return np.float32([self.wanted]), {}

    def step(self, action):
        self.level += 0.2 * action[0] - self.leak * self.level
        self.steps += 1
        error = self.wanted - self.level
        info = {"is_success": abs(error) < 0.01, "error": abs(error)}
        return np.float32([error]), -abs(error), False, self.steps == 50, info


class Pid(es.Model):
    size = 3

    def reset(self):
        self.total, self.last = 0.0, 0.0

    def act(self, params, observation):
        (p, i, d), error = params.tolist(), float(observation[0])
        self.total += error
        change, self.last = error - self.last, error
        return np.float32([min(max(p * error + i * self.total + d * change, 0), 1)])
