"""Gymnasium's classic-control tasks, from their equations. A seed gives the same start as it does there."""

import math
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.tasks.compiled_env import CompiledEnv

Rng = np.random.Generator


def _within(*limits: float) -> Box:
    return Box(-np.array(limits, np.float32), np.array(limits, np.float32))


def _clamp(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def _wrapped(angle: float) -> float:
    return angle - 2 * math.pi * math.floor(angle / (2 * math.pi) + 0.5)


def _show_the_state(state: np.ndarray, c: Any, observation: np.ndarray) -> None:
    for place in range(len(state)):
        observation[place] = state[place]


class CartPole(CompiledEnv):
    """Barto, Sutton and Anderson 1983, without friction. The state is place, speed, tilt and the rate of tilt."""

    observation_space, action_space = _within(4.8, np.inf, math.radians(24), np.inf), Discrete(2)
    state_size, max_episode_steps = 4, 500
    constants: ClassVar = {"sutton_barto_reward": False}
    observe = staticmethod(_show_the_state)

    @staticmethod
    def start(state: np.ndarray, c: Any, rng: Rng) -> None:
        for place in range(4):
            state[place] = rng.uniform(-0.05, 0.05)

    @staticmethod
    def advance(state: np.ndarray, c: Any, action: int, rng: Rng) -> tuple[float, bool]:
        gravity, pole_share, mass, half_pole, seconds = 9.8, 0.1 / 1.1, 1.1, 0.5, 0.02
        sin, cos = math.sin(state[2]), math.cos(state[2])
        push = (20.0 * action - 10.0) / mass + pole_share * half_pole * state[3] ** 2 * sin
        tipping = (gravity * sin - push * cos) / (half_pole * (4 / 3 - pole_share * cos**2))
        state[0] += seconds * state[1]
        state[1] += seconds * (push - pole_share * half_pole * tipping * cos)
        state[2] += seconds * state[3]
        state[3] += seconds * tipping
        has_failed = abs(state[0]) > 2.4 or abs(state[2]) > math.radians(12)
        return -1.0 * has_failed if c.sutton_barto_reward else 1.0, has_failed


class Pendulum(CompiledEnv):
    """A uniform rod of unit mass and length. The state is its angle from upright, and its spin."""

    observation_space, action_space = _within(1, 1, 8), _within(2)
    state_size, max_episode_steps = 2, 200
    constants: ClassVar = {"g": 10.0}

    @staticmethod
    def start(state: np.ndarray, c: Any, rng: Rng) -> None:
        state[0], state[1] = rng.uniform(-math.pi, math.pi), rng.uniform(-1.0, 1.0)

    @staticmethod
    def observe(state: np.ndarray, c: Any, observation: np.ndarray) -> None:
        observation[0], observation[1], observation[2] = math.cos(state[0]), math.sin(state[0]), state[1]

    @staticmethod
    def advance(state: np.ndarray, c: Any, action: np.ndarray, rng: Rng) -> tuple[float, bool]:
        torque, inertia, seconds = _clamp(action[0], 2.0), 1 / 3, 0.05
        cost = _wrapped(state[0]) ** 2 + 0.1 * state[1] ** 2 + 0.001 * torque**2
        state[1] = _clamp(state[1] + seconds * (c.g / 2 * math.sin(state[0]) + torque) / inertia, 8.0)
        state[0] += seconds * state[1]
        return -cost, False


Joints = tuple[float, float, float, float]  # the angles of shoulder and elbow, then their spins


def _acrobot_rates(joints: Joints, torque: float) -> Joints:
    """Two links of unit mass, length and inertia, each with its centre in the middle (Sutton 1996)."""
    shoulder, elbow, shoulder_spin, elbow_spin = joints
    half_sin, cos, gravity = math.sin(elbow) / 2, math.cos(elbow), 9.8
    whole, coupling, forearm = 3.5 + cos, 1.25 + cos / 2, 1.25  # the mass matrix
    forearm_weight = gravity / 2 * math.sin(shoulder + elbow)
    at_shoulder = half_sin * elbow_spin * (elbow_spin + 2 * shoulder_spin) - 1.5 * gravity * math.sin(shoulder)
    at_shoulder, at_elbow = at_shoulder - forearm_weight, torque - half_sin * shoulder_spin**2 - forearm_weight
    scale = 1 / (whole * forearm - coupling**2)
    shoulder_rate = (forearm * at_shoulder - coupling * at_elbow) * scale
    return shoulder_spin, elbow_spin, shoulder_rate, (whole * at_elbow - coupling * at_shoulder) * scale


def _moved(state: np.ndarray, rates: Joints, time: float) -> Joints:
    return (
        state[0] + time * rates[0],
        state[1] + time * rates[1],
        state[2] + time * rates[2],
        state[3] + time * rates[3],
    )


class Acrobot(CompiledEnv):
    observation_space, action_space = _within(1, 1, 1, 1, 4 * math.pi, 9 * math.pi), Discrete(3)
    state_size, max_episode_steps = 4, 500

    @staticmethod
    def start(state: np.ndarray, c: Any, rng: Rng) -> None:
        for place in range(4):
            state[place] = np.float32(rng.uniform(-0.1, 0.1))

    @staticmethod
    def observe(state: np.ndarray, c: Any, observation: np.ndarray) -> None:
        for joint in range(2):
            observation[2 * joint], observation[2 * joint + 1] = math.cos(state[joint]), math.sin(state[joint])
            observation[4 + joint] = state[2 + joint]

    @staticmethod
    def advance(state: np.ndarray, c: Any, action: int, rng: Rng) -> tuple[float, bool]:
        torque, seconds = action - 1.0, 0.2  # in one step of the classic Runge-Kutta method
        first = _acrobot_rates((state[0], state[1], state[2], state[3]), torque)
        second = _acrobot_rates(_moved(state, first, seconds / 2), torque)
        third = _acrobot_rates(_moved(state, second, seconds / 2), torque)
        fourth = _acrobot_rates(_moved(state, third, seconds), torque)
        for place in range(4):
            state[place] += seconds / 6 * (first[place] + 2 * (second[place] + third[place]) + fourth[place])
        state[0], state[1] = _wrapped(state[0]), _wrapped(state[1])
        state[2], state[3] = _clamp(state[2], 4 * math.pi), _clamp(state[3], 9 * math.pi)
        is_up = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
        return is_up - 1.0, is_up


def _roll(state: np.ndarray, push: float) -> None:
    state[1] = _clamp(state[1] + push - 0.0025 * math.cos(3 * state[0]), 0.07)
    state[0] = min(max(state[0] + state[1], -1.2), 0.6)
    if state[0] == -1.2:  # a wall
        state[1] = max(state[1], 0.0)


class MountainCar(CompiledEnv):
    """Moore 1990. The state is place and speed."""

    observation_space = Box(np.array([-1.2, -0.07], np.float32), np.array([0.6, 0.07], np.float32))
    action_space: Any = Discrete(3)
    state_size, max_episode_steps = 2, 200
    constants: ClassVar = {"goal_velocity": 0.0}
    observe = staticmethod(_show_the_state)

    @staticmethod
    def start(state: np.ndarray, c: Any, rng: Rng) -> None:
        state[0] = rng.uniform(-0.6, -0.4)

    @staticmethod
    def advance(state: np.ndarray, c: Any, action: Any, rng: Rng) -> tuple[float, bool]:
        _roll(state, 0.001 * (action - 1))
        return -1.0, state[0] >= 0.5 and state[1] >= c.goal_velocity


class ContinuousMountainCar(MountainCar):
    action_space, max_episode_steps = _within(1), 999

    @staticmethod
    def advance(state: np.ndarray, c: Any, action: Any, rng: Rng) -> tuple[float, bool]:
        _roll(state, 0.0015 * _clamp(action[0], 1.0))
        has_arrived = state[0] >= 0.45 and state[1] >= c.goal_velocity
        return 100.0 * has_arrived - 0.1 * action[0] ** 2, has_arrived
