"""Tasks whose best policy under each goal is known."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

import es_controller as es


class Mirror(es.CompiledEnv):
    """It shows the step's number, and its metrics say what it was given."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Box(-100, 100, (1,))
    state_size, max_episode_steps = 1, 200
    constants = {"mass": 1.0, "gears": 1, "table": [1.0, 2.0], "twice": 2.0}
    metrics = ("got", "mass", "gears", "twice")

    @staticmethod
    def start(state, c, rng):
        pass

    @staticmethod
    def observe(state, c, observation):
        observation[0] = state[0] + 1

    @staticmethod
    def advance(state, c, action, rng):
        state[0] += 1
        return action[0] * c.mass + c.table[c.gears % 2] * c.twice, False

    @staticmethod
    def measure(state, c, action, m):
        m.got, m.mass, m.gears, m.twice = action[0], c.mass, c.gears, c.twice


class Derived(Mirror):
    def __init__(self, mass=1.0):
        super().__init__(mass=mass, twice=2 * mass, table=[mass, -mass])


class Bet(es.CompiledEnv):
    """A stake pays 1 or, one time in five, -2. Nothing is seen, so a policy is its stake."""

    observation_space, action_space = Box(-1, 1, (1,)), Box(-1, 1, (2,))
    state_size, max_episode_steps = 2, 1
    metrics = ("load", "x", "y", "near", "far")

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = -2.0 if rng.random() < 0.2 else 1.0, rng.random()

    @staticmethod
    def observe(state, c, observation):
        pass

    @staticmethod
    def advance(state, c, action, rng):
        return state[0] * action[0] - action[1] ** 2, False

    @staticmethod
    def measure(state, c, action, m):
        m.load, m.x, m.y = action[0] + state[1], action[0], action[1]
        m.near = (action[0] - 0.5) ** 2 + (action[1] + 0.3 * (state[1] - 0.5)) ** 2
        m.far = (action[0] + 0.5) ** 2 + action[1] ** 2


class Till(gymnasium.Env):
    """An ordinary one, with nested observations and a key that comes only at the end."""

    observation_space = Dict(level=Box(-9, 9, (1,)), picture=Box(0, 255, (2,), np.uint8), mode=Discrete(2))
    action_space = Box(0, 1, (1,))

    def __init__(self, price=1.0, size=1):
        self.price, self.action_space = price, Box(0, 1, (size,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.spent = 0, 0.0
        return self.seen(), {}

    def seen(self):
        return {"level": np.zeros(1, "f"), "picture": np.array([0, 128], np.uint8), "mode": 1}

    def step(self, action):
        self.steps, self.spent = self.steps + 1, self.spent + self.price * float(action[0])
        return self.seen(), float(action[0]), self.steps == 3, False, {"cost": self.spent} if self.steps == 3 else {}
