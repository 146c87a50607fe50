"""A plant from python-control (pip install control): es-train examples/state_space.py:Motor"""

import control
import numpy as np
from gymnasium.spaces import Box

import es_controller as es

SYSTEM = control.ss(control.tf([40], [1, 5, 0]))  # from a motor's voltage to its angle


class Motor(es.OdeEnv):
    """It is to turn to the angle zero."""

    observation_space, action_space = Box(-np.inf, np.inf, (SYSTEM.nstates,)), Box(-1, 1, (SYSTEM.ninputs,))
    state_size, step_seconds, max_episode_steps = SYSTEM.nstates, 0.02, 100
    constants = {"A": SYSTEM.A, "B": SYSTEM.B, "C": SYSTEM.C, "gain": 1.0}

    @staticmethod
    def start(state, c, rng):
        for i in range(len(state)):
            state[i] = rng.uniform(-0.1, 0.1)

    @staticmethod
    def observe(state, c, observation):
        observation[:] = state

    @staticmethod
    def derivative(state, c, action, out):
        out[:] = c.A @ state + c.gain * (c.B @ action)

    @staticmethod
    def reward(state, c, action, rng):
        return -0.02 * ((c.C @ state)[0] ** 2 + 0.1 * action[0] ** 2), False
