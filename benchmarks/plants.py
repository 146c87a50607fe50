"""Three plants as a user would write them. jax_twins.py has the same three."""

import math
from typing import ClassVar

import numpy as np
from gymnasium.spaces import Box

import es_controller as es


class SwingUp(es.CompiledEnv):
    """Smooth: a pole on a cart, which starts hanging down."""

    observation_space, action_space = Box(-np.inf, np.inf, (5,)), Box(-1, 1, (1,))
    state_size, max_episode_steps = 4, 400
    constants: ClassVar = {"cart": 0.5, "pole": 0.5, "length": 0.6, "friction": 0.1, "seconds": 0.01}

    @staticmethod
    def start(state, c, rng):
        for i in range(4):
            state[i] = rng.uniform(-0.2, 0.2)
        state[2] += math.pi

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1], observation[4] = state[0], state[1], state[3]
        observation[2], observation[3] = math.cos(state[2]), math.sin(state[2])

    @staticmethod
    def advance(state, c, action, rng):
        place, speed, angle, spin = state
        sin, cos, mass = math.sin(angle), math.cos(angle), c.cart + c.pole
        push = (10 * action[0] - c.friction * speed + c.pole * c.length * spin**2 * sin) / mass
        tipping = (9.8 * sin - cos * push) / (c.length * (4 / 3 - c.pole * cos**2 / mass))
        state[0] += c.seconds * speed
        state[1] += c.seconds * (push - c.pole * c.length * tipping * cos / mass)
        state[2] += c.seconds * spin
        state[3] += c.seconds * tipping
        return cos - 0.01 * place**2, False


class Hopper(es.CompiledEnv):
    """Branches and early ends: a body on a springy leg, which falls over if it leans too far."""

    observation_space, action_space = Box(-np.inf, np.inf, (5,)), Box(-1, 1, (2,))
    state_size, max_episode_steps = 5, 400
    constants: ClassVar = {"stiffness": 300.0, "seconds": 0.01}

    @staticmethod
    def start(state, c, rng):
        state[0], state[2] = rng.uniform(1.1, 1.5), rng.uniform(-0.1, 0.1)

    @staticmethod
    def observe(state, c, observation):
        observation[:] = state

    @staticmethod
    def advance(state, c, action, rng):
        height, rise, lean, spin, speed = state
        force, torque = 0.0, 0.5 * action[1]
        if height < 1:
            force = c.stiffness * (1 - height)
            if rise > 0:
                force += 20 * max(action[0], 0.0)
            else:
                force -= 2 * rise
            torque = 4 * action[1] + 0.2 * force * math.sin(lean)
        state[1] = rise + c.seconds * (force * math.cos(lean) - 9.8)
        state[3] = min(max(spin + c.seconds * torque, -4.0), 4.0)
        state[4] = speed + c.seconds * (force * math.sin(lean) - 0.5 * speed)
        state[0] = height + c.seconds * state[1]
        state[2] = lean + c.seconds * state[3]
        if abs(state[2]) > 0.6 or state[0] < 0.4:
            return -10.0, True
        return 1 + 0.1 * state[4], False


class Drone(es.CompiledEnv):
    """Noise at each step: a planar quadrotor that is to hover in gusts."""

    observation_space, action_space = Box(-np.inf, np.inf, (6,)), Box(-1, 1, (2,))
    state_size, max_episode_steps = 6, 400
    constants: ClassVar = {"gusts": 1.0, "seconds": 0.02}

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-1, 1), rng.uniform(-1, 1)

    @staticmethod
    def observe(state, c, observation):
        for i in range(6):
            observation[i] = state[i]

    @staticmethod
    def advance(state, c, action, rng):
        thrust = 9.8 + 3 * (action[0] + action[1])
        state[3] += c.seconds * (-thrust * math.sin(state[2]) - 0.3 * state[3] + rng.normal(0, c.gusts))
        state[4] += c.seconds * (thrust * math.cos(state[2]) - 9.8 - 0.3 * state[4] + rng.normal(0, c.gusts))
        state[5] += c.seconds * (10 * (action[0] - action[1]) - state[5])
        for i in range(3):
            state[i] += c.seconds * state[i + 3]
        return math.exp(-0.5 * (state[0] ** 2 + state[1] ** 2)), False
