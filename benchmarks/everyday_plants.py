"""Plants of the kinds that users write, each with a trap of its own. The last four take no part in tuning."""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

import es_controller as es
from benchmarks.plants import SwingUp


def _spaces(observations, actions):
    return Box(-np.inf, np.inf, (observations,)), Box(-1, 1, (actions,))


def _within(value, limit):
    return min(max(value, -limit), limit)


class _FullyObserved(es.CompiledEnv):
    @staticmethod
    def observe(state, c, observation):
        for i in range(len(observation)):
            observation[i] = state[i]


class Quadrotor(_FullyObserved):
    """Only costs, and an early end: crashing at once is a local optimum."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(6, 2), 6, 300

    @staticmethod
    def start(state, c, rng):
        state[0], state[1], state[2] = rng.uniform(-2, 2), rng.uniform(-2, 2), rng.uniform(-0.3, 0.3)

    @staticmethod
    def advance(state, c, action, rng):
        thrust = 4 * (2 + action[0] + action[1])
        state[3] += 0.02 * -thrust * math.sin(state[2])
        state[4] += 0.02 * (thrust * math.cos(state[2]) - 9.8)
        state[5] += 0.02 * 8 * (action[0] - action[1])
        for i in range(3):
            state[i] += 0.02 * state[i + 3]
        has_crashed = abs(state[2]) > 1.2 or abs(state[0]) > 5 or abs(state[1]) > 5
        return -math.hypot(state[0], state[1]) - 0.1 * state[5] ** 2 - 400 * has_crashed, has_crashed


class BlindBeam(_FullyObserved):
    """A ball on a beam, whose speed is not observed."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(1, 1), 3, 200

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-0.8, 0.8), rng.uniform(-0.3, 0.3)

    @staticmethod
    def advance(state, c, action, rng):
        state[2] += 0.5 * (0.3 * action[0] - state[2])
        state[1] += 0.05 * 7 * math.sin(state[2])
        state[0] += 0.05 * state[1]
        return math.exp(-20 * state[0] ** 2), abs(state[0]) > 1.5


class Reactor(_FullyObserved):
    """A cooled tank that can run away. It has physical units, and costs with a heavy tail."""

    observation_space, action_space = Box(-np.inf, np.inf, (3,)), Box(250, 350, (1,))
    state_size, max_episode_steps = 3, 300

    @staticmethod
    def start(state, c, rng):
        state[0], state[1], state[2] = rng.uniform(400, 900), rng.uniform(325, 350), rng.uniform(335, 365)

    @staticmethod
    def advance(state, c, action, rng):
        concentration, kelvin, wanted = state
        burnt = concentration * (1 - math.exp(-0.02 * 7.2e10 * math.exp(-8750 / kelvin)))
        state[0] += 0.02 * (1000 - concentration) - burnt
        state[1] += 0.02 * (350 - kelvin + 2.09 * (action[0] - kelvin)) + 0.209 * burnt
        return -((state[1] - wanted) ** 2), False


class Swing(es.CompiledEnv):
    """A sparse reward beside a cost of effort: doing nothing is a local optimum."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(3, 1), 2, 400

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.uniform(-0.2, 0.2)

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1], observation[2] = math.cos(state[0]), math.sin(state[0]), state[1]

    @staticmethod
    def advance(state, c, action, rng):
        state[1] += 0.05 * (2 * action[0] - 9.8 * math.sin(state[0]) - 0.1 * state[1])
        state[0] += 0.05 * state[1]
        return (math.cos(state[0]) < -0.95) - 0.05 * action[0] ** 2, False


class Runner(_FullyObserved):
    """A springy leg with a bonus for staying alive: hopping on the spot is a local optimum."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(5, 2), 5, 500

    @staticmethod
    def start(state, c, rng):
        state[0], state[2] = rng.uniform(1.0, 1.1), rng.uniform(-0.02, 0.02)

    @staticmethod
    def advance(state, c, action, rng):
        height, rise, lean, spin, speed = state
        force = max(200 * (1 + 0.15 * action[0] - height) - 3 * rise, 0.0) if height < 1 else 0.0
        push = force * math.sin(lean) * min(abs(rise), 1.0)
        state[1] = rise + 0.02 * (force * math.cos(lean) - 9.8)
        state[3] = spin + 0.02 * (3 * action[1] + 0.3 * force * math.sin(lean) - 0.5 * speed - 2 * spin)
        state[4] = speed + 0.02 * (2 * push - 0.5 * speed)
        state[0], state[2] = height + 0.02 * state[1], lean + 0.02 * state[3]
        return 1 + 0.5 * state[4], abs(state[2]) > 0.5 or not 0.7 < state[0] < 1.8


class Arm(es.CompiledEnv):
    """Two links that reach for a random target, so that no two episodes ask for the same."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(8, 2), 8, 100

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-math.pi, math.pi), rng.uniform(0.3, 2.5)
        direction, distance = rng.uniform(-math.pi, math.pi), rng.uniform(0.5, 1.9)
        state[4], state[5] = distance * math.cos(direction), distance * math.sin(direction)

    @staticmethod
    def observe(state, c, observation):
        for i in range(2):
            observation[i], observation[i + 2] = math.cos(state[i]), math.sin(state[i])
            observation[i + 4], observation[i + 6] = state[i + 2], state[i + 6]

    @staticmethod
    def advance(state, c, action, rng):
        for i in range(2):
            state[i + 2] += 0.05 * (15 * action[i] - 4 * state[i + 2])
            state[i] += 0.05 * state[i + 2]
        state[6] = state[4] - math.cos(state[0]) - math.cos(state[0] + state[1])
        state[7] = state[5] - math.sin(state[0]) - math.sin(state[0] + state[1])
        return -math.hypot(state[6], state[7]) - 0.05 * (action[0] ** 2 + action[1] ** 2), False


class Warehouse(_FullyObserved):
    """Discrete orders that arrive late, and a noisy demand that drifts."""

    observation_space, action_space = Box(-np.inf, np.inf, (4,)), Discrete(4)
    state_size, max_episode_steps = 5, 150

    @staticmethod
    def start(state, c, rng):
        state[0], state[4] = rng.uniform(0, 60), rng.uniform(5, 30)

    @staticmethod
    def advance(state, c, action, rng):
        state[4] = min(max(state[4] + rng.normal(0, 1), 2.0), 40.0)
        demand = state[4] * rng.uniform(0.3, 1.7)
        sold = min(demand, state[0])
        state[0] += state[1] - sold
        state[1], state[2], state[3] = state[2], 25.0 * action, 0.7 * state[3] + 0.3 * demand
        return 3 * sold - state[2] - 15 * (action > 0) - 0.15 * state[0], False


class Parking(es.CompiledEnv):
    """A car that cannot move sideways, and is to stop in a bay."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(5, 2), 4, 200

    @staticmethod
    def start(state, c, rng):
        state[0], state[1], state[2] = rng.uniform(-8, 8), rng.uniform(-8, 8), rng.uniform(-math.pi, math.pi)

    @staticmethod
    def observe(state, c, observation):
        cos, sin = math.cos(state[2]), math.sin(state[2])
        observation[0], observation[1] = cos * state[0] + sin * state[1], cos * state[1] - sin * state[0]
        observation[2], observation[3], observation[4] = cos, sin, state[3]

    @staticmethod
    def advance(state, c, action, rng):
        state[3] = _within(state[3] + 0.3 * action[0], 3.0)
        state[2] += 0.1 * state[3] * math.tan(0.6 * action[1]) / 2.5
        state[0] += 0.1 * state[3] * math.cos(state[2])
        state[1] += 0.1 * state[3] * math.sin(state[2])
        return -math.hypot(state[0], state[1]) - 2 * abs(math.sin(state[2])), False


class House(es.CompiledEnv):
    """A heater with three settings, a price that changes through the day, and walls whose heat is not observed."""

    observation_space, action_space = Box(-np.inf, np.inf, (4,)), Discrete(3)
    state_size, max_episode_steps = 4, 288

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(288, 296), rng.uniform(288, 296)
        state[2], state[3] = rng.uniform(263, 283), rng.uniform(0, 2 * math.pi)

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1] = state[0], state[2]
        observation[2], observation[3] = math.cos(state[3]), math.sin(state[3])

    @staticmethod
    def advance(state, c, action, rng):
        air, walls, outside, hour = state
        state[0] += 0.15 * (walls - air) + 0.01 * (outside - air)
        state[1] += 0.05 * (air - walls) + 0.15 * action
        state[2] += rng.normal(0, 0.2)
        state[3] += 2 * math.pi / 96
        return -action * (1.2 + math.sin(hour)) - max(abs(air - 294) - 1.5, 0.0) ** 2, False


class Rocket(_FullyObserved):
    """It is paid only for a soft landing, and its fuel costs."""

    (observation_space, action_space), state_size, max_episode_steps = _spaces(5, 2), 5, 400

    @staticmethod
    def start(state, c, rng):
        state[0], state[1] = rng.uniform(-100, 100), rng.uniform(400, 600)
        state[2], state[3] = rng.uniform(-10, 10), rng.uniform(-60, -30)

    @staticmethod
    def advance(state, c, action, rng):
        thrust = 11 * (1 + action[0])
        state[4] = _within(state[4] + 0.05 * action[1], 0.6)
        state[2] += 0.1 * thrust * math.sin(state[4])
        state[3] += 0.1 * (thrust * math.cos(state[4]) - 9.8)
        state[0], state[1] = state[0] + 0.1 * state[2], state[1] + 0.1 * state[3]
        if state[1] > 0:
            return -0.01 * thrust, False
        speed = math.hypot(state[2], state[3])
        return 100 * (speed < 3) - speed - 0.2 * abs(state[0]), True


class Levitator(es.CompiledEnv):
    """A magnet holds a ball at a moving height. It is unstable, has tiny units, and every episode is the same."""

    observation_space, action_space = Box(-np.inf, np.inf, (4,)), Box(0, 24, (1,))
    state_size, max_episode_steps = 4, 600

    @staticmethod
    def start(state, c, rng):
        state[0], state[2] = 0.01, 0.8

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1], observation[2] = state[0], state[1], state[2]
        observation[3] = 0.011 + 0.003 * math.sin(state[3])

    @staticmethod
    def advance(state, c, action, rng):
        state[2] += 0.002 * (action[0] - 11 * state[2]) / 0.2
        state[1] += 0.002 * (9.8 - 0.0015 * (state[2] / state[0]) ** 2)
        state[0] += 0.002 * state[1]
        state[3] += 0.025
        error = state[0] - 0.011 - 0.003 * math.sin(state[3])
        return 1 - abs(error) / 0.004, not 0.002 < state[0] < 0.02


FOR_TUNING = (Quadrotor, SwingUp, BlindBeam, Reactor, Swing, Runner, Arm, Warehouse)
KEPT_OUT = (Parking, House, Rocket, Levitator)
