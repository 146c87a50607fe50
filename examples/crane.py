"""A plant of one's own at compiled speed: es-train examples/crane.py:Crane --env-arg rope=3"""

import math

import numpy as np
from gymnasium.spaces import Box

import es_controller as es


class Crane(es.CompiledEnv):
    """Bring a hanging load to rest at place 0, in gusts of wind. The action accelerates the trolley."""

    observation_space = Box(-np.inf, np.inf, (4,))
    action_space = Box(-1, 1, (1,))
    state_size = 4  # the trolley's place and speed, and the rope's angle and spin
    max_episode_steps = 400
    constants = {"rope": 2.0, "gravity": 9.8, "seconds": 0.05}

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.uniform(-3, 3)

    @staticmethod
    def observe(state, c, observation):
        for i in range(4):
            observation[i] = state[i]

    @staticmethod
    def advance(state, c, action, rng):
        push, gust = 2 * action[0], rng.normal(0, 0.1)
        state[1] += c.seconds * push
        state[0] += c.seconds * state[1]
        state[3] -= c.seconds * (c.gravity * math.sin(state[2]) + (push + gust) * math.cos(state[2])) / c.rope
        state[2] += c.seconds * state[3]
        miss = state[0] + c.rope * math.sin(state[2])
        return 1 / (1 + 10 * miss**2), abs(state[0]) > 10
