"""A plant that is hard to run in lanes."""

import math
from typing import ClassVar

import numba
import numpy as np
from gymnasium.spaces import Box

import es_controller as es

LEVELS = np.linspace(-1, 1, 7)


@numba.njit
def level(place):
    return LEVELS[place]


class Maze(es.CompiledEnv):
    """Lanes part ways in all manners, and meet again. The first number of the state counts the steps."""

    observation_space, action_space = Box(-np.inf, np.inf, (3,)), Box(-1, 1, (2,))
    state_size, max_episode_steps = 8, 30
    constants: ClassVar = {"rounds": 3, "table": [0.5, -1.0, 2.0], "trouble": 0}

    @staticmethod
    def start(state, c, rng):
        state[1] = rng.uniform(-1, 1)

    @staticmethod
    def observe(state, c, observation):
        for i in range(c.rounds):
            observation[i] = state[1 + i]

    @staticmethod
    def advance(state, c, action, rng):
        state[0] += 1
        x, turns = action[0] + 0.1 * rng.normal(), 0
        while abs(x) < 4:
            x, turns = 3 * x + 0.1, turns + 1
            for i in range(turns):
                if i == 2 and x > 0:
                    break
                state[4 + i % 4] += rng.uniform(0, abs(action[1]))
            if turns > 5:
                return -1.0, False
        if action[1] > 0:
            state[2] = rng.integers(0, 5) + c.table[turns % 3] + math.asin(action[1]) + 7 // turns
        state[3] = level(int(3.49 * (action[0] + 1))) + math.sin(x * 10.0 ** (3 * turns)) + x % 1.5
        pulls = np.clip(np.array([x, action[1]]), -0.5, 0.5)
        state[5:7] += 0.1 * pulls**2
        if state[0] == 9 and action[0] > 0:
            if c.trouble == 1:
                state[1] = np.ones(turns).sum()
            elif c.trouble == 2:
                state[turns + 7] = 1
            elif c.trouble == 3:
                state[1] = level(turns + 6)
            elif c.trouble == 4:
                state[1] = rng.integers(turns, 0)
        return state[4] - state[7] + state[3], state[3] > 2.5
