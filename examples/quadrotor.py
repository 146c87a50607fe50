"""A cascaded PID at compiled speed: es-train examples/quadrotor.py:Quadrotor --model examples/quadrotor.py:Cascade"""

import math

import numpy as np
from gymnasium.spaces import Box

import es_controller as es


class Quadrotor(es.CompiledEnv):
    """It flies in a vertical plane, and is to reach the origin. Each of its two motors gives 0 to 10 newtons."""

    observation_names = ("x", "height", "angle", "x_speed", "climb", "spin")
    action_names = ("left", "right")
    observation_space = Box(-np.inf, np.inf, (6,))
    action_space = Box(0, 10, (2,))
    state_size = 7  # the observation, and the side from which it comes
    step_seconds, max_episode_steps = 0.02, 300
    constants = {"mass": 1.0, "inertia": 0.02, "arm": 0.2}
    metrics = ("tilt", "overshoot", "effort")

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-2, 2), rng.uniform(-2, 2)
        state[6] = math.copysign(1, state[0])

    @staticmethod
    def observe(state, c, observation):
        for i in range(6):
            observation[i] = state[i]

    @staticmethod
    def advance(state, c, action, rng):
        thrust = (action[0] + action[1]) / c.mass
        state[3] -= 0.02 * thrust * math.sin(state[2])
        state[4] += 0.02 * (thrust * math.cos(state[2]) - 9.81)
        state[5] += 0.02 * c.arm * (action[1] - action[0]) / c.inertia
        for i in range(3):
            state[i] += 0.02 * state[i + 3]
        return -0.02 * (state[0] ** 2 + state[1] ** 2 + state[2] ** 2 + 0.02 * state[5] ** 2), False

    @staticmethod
    def measure(state, c, action, m):
        m.tilt = max(m.tilt, abs(state[2]))
        m.overshoot = max(m.overshoot, -state[6] * state[0])
        m.effort += 0.02 * (action[1] - action[0]) ** 2


def within(value, limit):
    return min(max(value, -limit), limit)


class Cascade(es.CompiledModel):
    """An outer loop turns the error in x into a wanted angle, and an inner loop holds that angle."""

    parameters = {
        "x_p": es.Real(0.01, 10, log=True, start=0.1),
        "x_d": es.Real(0.01, 10, log=True, start=0.1),
        "most_angle": es.Real(0.1, 1.2),
        "angle_p": es.Real(0.1, 100, log=True, start=1),
        "angle_d": es.Real(0.01, 10, log=True),
        "height_p": es.Real(0.1, 100, log=True, start=2),
        "height_i": es.Real(0, 5, start=0.5),
        "height_d": es.Real(0.1, 100, log=True, start=1),
    }
    memory_size = 1  # the integral of the error in height

    @staticmethod
    def control(p, memory, observation, action):
        x, height, angle, x_speed, climb, spin = observation
        memory[0] += 0.02 * height
        lift = 4.9 - p.height_p * height - p.height_i * memory[0] - p.height_d * climb
        wanted_angle = within(p.x_p * x + p.x_d * x_speed, p.most_angle)
        turn = p.angle_p * (wanted_angle - angle) - p.angle_d * spin
        action[0], action[1] = lift - turn, lift + turn
