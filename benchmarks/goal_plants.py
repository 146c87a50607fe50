"""The problems on which conditions, requirements and fronts are measured."""

import numpy as np
from gymnasium.spaces import Box

import es_controller as es
from examples.quadrotor import Quadrotor

TILT, OVERSHOOT = 0.3, 0.05
_fly, _measure = Quadrotor.advance, Quadrotor.measure


class Penalised(Quadrotor):
    """What a user would write without `--require`."""

    constants = Quadrotor.constants | {"weight": 1.0}
    metrics = (*Quadrotor.metrics, "earned")

    @staticmethod
    def advance(state, c, action, rng):
        reward, ended = _fly(state, c, action, rng)
        excess = max(abs(state[2]) - TILT, 0) + max(-state[6] * state[0] - OVERSHOOT, 0)
        return reward - 0.02 * c.weight * excess, ended

    @staticmethod
    def measure(state, c, action, m):
        _measure(state, c, action, m)
        m.earned -= 0.02 * (state[0] ** 2 + state[1] ** 2 + state[2] ** 2 + 0.02 * state[5] ** 2)


A, B = np.array([[1, 0.1], [-0.05, 0.99]]), np.array([[0], [0.1]])


class Spring(es.CompiledEnv):
    """A lightly damped mass on a spring, which is to come to rest."""

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Box(-20, 20, (1,))
    state_size, max_episode_steps = 2, 200
    metrics = ("error", "effort")

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-1, 1), rng.uniform(-1, 1)

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1] = state[0], state[1]

    @staticmethod
    def advance(state, c, action, rng):
        state[:] = A @ state + B @ action
        return 0.0, False

    @staticmethod
    def measure(state, c, action, m):
        m.error += 0.1 * (state[0] ** 2 + state[1] ** 2)
        m.effort += 0.1 * action[0] ** 2


# Four problems of CEC 2006 (Liang et al.): the function, the constraints, the bounds and the optimum.


def _g04_constraints(x):
    u = 85.334407 + 0.0056858 * x[1] * x[4] + 0.0006262 * x[0] * x[3] - 0.0022053 * x[2] * x[4]
    v = 80.51249 + 0.0071317 * x[1] * x[4] + 0.0029955 * x[0] * x[1] + 0.0021813 * x[2] ** 2
    w = 9.300961 + 0.0047026 * x[2] * x[4] + 0.0012547 * x[0] * x[2] + 0.0019085 * x[2] * x[3]
    return [u - 92, -u, v - 110, 90 - v, w - 25, 20 - w]


def _g07(x):
    weights, centres = np.array([1, 4, 1, 2, 5, 7, 2, 1]), np.array([10, 5, 3, 1, 0, 11, 10, 7])
    return x[0] ** 2 + x[1] ** 2 + x[0] * x[1] - 14 * x[0] - 16 * x[1] + weights @ (x[2:] - centres) ** 2 + 45


def _g07_constraints(x):
    return [
        -105 + 4 * x[0] + 5 * x[1] - 3 * x[6] + 9 * x[7],
        10 * x[0] - 8 * x[1] - 17 * x[6] + 2 * x[7],
        -8 * x[0] + 2 * x[1] + 5 * x[8] - 2 * x[9] - 12,
        3 * (x[0] - 2) ** 2 + 4 * (x[1] - 3) ** 2 + 2 * x[2] ** 2 - 7 * x[3] - 120,
        5 * x[0] ** 2 + 8 * x[1] + (x[2] - 6) ** 2 - 2 * x[3] - 40,
        x[0] ** 2 + 2 * (x[1] - 2) ** 2 - 2 * x[0] * x[1] + 14 * x[4] - 6 * x[5],
        0.5 * (x[0] - 8) ** 2 + 2 * (x[1] - 4) ** 2 + 3 * x[4] ** 2 - x[5] - 30,
        -3 * x[0] + 6 * x[1] + 12 * (x[8] - 8) ** 2 - 7 * x[9],
    ]


def _g09(x):
    first = (x[0] - 10) ** 2 + 5 * (x[1] - 12) ** 2 + x[2] ** 4 + 3 * (x[3] - 11) ** 2 + 10 * x[4] ** 6
    return first + 7 * x[5] ** 2 + x[6] ** 4 - 4 * x[5] * x[6] - 10 * x[5] - 8 * x[6]


def _g09_constraints(x):
    return [
        -127 + 2 * x[0] ** 2 + 3 * x[1] ** 4 + x[2] + 4 * x[3] ** 2 + 5 * x[4],
        -282 + 7 * x[0] + 3 * x[1] + 10 * x[2] ** 2 + x[3] - x[4],
        -196 + 23 * x[0] + x[1] ** 2 + 6 * x[5] ** 2 - 8 * x[6],
        4 * x[0] ** 2 + x[1] ** 2 - 3 * x[0] * x[1] + 2 * x[2] ** 2 + 5 * x[5] - 11 * x[6],
    ]


CEC_2006 = {
    "g04": (
        lambda x: 5.3578547 * x[2] ** 2 + 0.8356891 * x[0] * x[4] + 37.293239 * x[0] - 40792.141,
        _g04_constraints,
        ([78, 33, 27, 27, 27], [102, 45, 45, 45, 45]),
        -30665.538672,
    ),
    "g06": (
        lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3,
        lambda x: [100 - (x[0] - 5) ** 2 - (x[1] - 5) ** 2, (x[0] - 6) ** 2 + (x[1] - 5) ** 2 - 82.81],
        ([13, 0], [100, 100]),
        -6961.813876,
    ),
    "g07": (_g07, _g07_constraints, ([-10] * 10, [10] * 10), 24.306209),
    "g09": (_g09, _g09_constraints, ([-10] * 7, [10] * 7), 680.630057),
}
