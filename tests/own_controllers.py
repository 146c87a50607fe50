"""Controllers as users write them. All but the last two fit the quadrotor of the examples."""

import math

import numpy as np

import es_controller as es

HOVER, SECONDS = 4.905, 0.02
MIXER = np.array([[1.0, -1.0], [1.0, 1.0]])
K = np.array([[1.0, 2.2, -7.0, 1.2, 1.7, -1.1], [-1.0, 2.2, 7.0, -1.2, 1.7, 1.1]])


class StateFeedback(es.CompiledModel):
    parameters = {"gain": es.Real(shape=(2, 6), start=K, scale=0.1)}

    @staticmethod
    def control(p, memory, observation, action):
        action[:] = HOVER - p.gain @ observation


def pid(state, gains, error):
    """`state` has the integral and the last error."""
    state[0] = min(max(state[0] + SECONDS * error, -1), 1)
    change = (error - state[1]) / SECONDS
    state[1] = error
    return gains[0] * error + gains[1] * state[0] + gains[2] * change


def mixed(lift, turn=0.0):
    return lift - turn, lift + turn


class ThreeLoops(es.CompiledModel):
    parameters = {"gains": es.Real(0, 20, start=[[0.3, 0, 0.3], [8, 0.1, 1], [5, 1, 3]])}
    memory_size = 6

    @staticmethod
    def control(p, memory, observation, action):
        angle = np.tanh(pid(memory[0:2], p.gains[0], observation[0]))
        turn = pid(memory[2:4], p.gains[1], angle - observation[2])
        action[0], action[1] = mixed(HOVER + pid(memory[4:], p.gains[-1], -observation[1]), turn=turn)


class Smoothed(es.CompiledModel):
    parameters = {"window": es.Integer(1, 5, start=3), "θ": es.Real(0.5, 2, log=True), "double": es.Real(0, 1)}
    memory_size = 6

    @staticmethod
    def control(p, memory, observation, action):
        count = int(memory[-1])
        memory[count % p.window] = observation[5]
        memory[-1] += 1
        spin = 0
        for i in range(p.window):
            spin += memory[i] / p.window
        for motor in range(len(action)):
            sign = 2 * motor - 1
            action[motor] = HOVER - 2 * observation[1] - 2 * observation[4]
            action[motor] -= sign * p.θ * (3 * observation[2] + 0.5 * spin - p.double * observation[0])
        action[0] += 0.01 * ((count - 7) // 3 % -4) + (observation[0] % -0.3) // 0.1 * 0.01


class Observer(es.CompiledModel):
    parameters = {"rate": es.Real(0.1, 1, start=0.8), "scale": es.Real(0.5, 2, start=1)}
    memory_size = 6

    @staticmethod
    def control(p, memory, observation, action):
        estimate = memory
        estimate += p.rate * (observation - estimate)
        forces = -(K @ estimate) * p.scale
        parts = MIXER.T @ forces / 2
        parts = np.clip(parts, -4, 4)
        action[:] = np.array([HOVER, HOVER]) + MIXER @ parts + 1e-3 * (K @ K.T)[0, 1] * np.sum(estimate**2)


def root(value):
    guess = 1.0
    while abs(guess * guess - value) > 1e-9:
        guess = (guess + value / guess) / 2
    return guess


class Sliding(es.CompiledModel):
    parameters = {"width": es.Real(0.01, 1)}

    @staticmethod
    def control(p, memory, observation, action):
        surface = observation[4] + math.copysign(root(abs(observation[1]) + 0.01), observation[1])
        if -p.width < surface < p.width:
            lift = -surface / p.width
        elif surface > 0 and not observation[1] < -5:
            lift = -1
        else:
            lift = 1
        angle = (observation[2] + math.pi) % math.tau - math.pi
        action[0] = HOVER + 3 * lift + angle + 0.4 * observation[5]
        action[1] = HOVER + 3 * lift - angle - (0.4 * observation[5] if abs(angle) < 3 else 0)


class BangBang(es.CompiledModel):
    """For a cart with a pole."""

    parameters = {"weights": es.Real(shape=4)}

    @staticmethod
    def control(p, memory, observation, action):
        action[0] = p.weights @ observation > 0


class AnySize(es.CompiledModel):
    memory_size = 1

    def __init__(self, observation_space, action_space):
        self.parameters = {"gain": es.Real(-1, 1, start=0.3), "lag": es.Integer(-3, 3, start=-1)}

    @staticmethod
    def control(p, memory, observation, action):
        memory[0] = 0.9 * memory[0] + observation[p.lag] / 300
        for i in range(len(action)):
            action[i] = p.gain * math.sin(memory[0] + i) + 0.4
