"""Plants from equations, from a MuJoCo model and from an FMU."""

import math
import os

import numpy as np
from gymnasium.spaces import Box

import es_controller as es


class Pendulum(es.OdeEnv):
    observation_space, action_space = Box(-np.inf, np.inf, (2,), np.float64), Box(-2, 2, (1,))
    state_size, max_episode_steps, step_seconds, substeps = 2, 100, 0.05, 8
    constants = {"stiffness": 9.81}

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.uniform(1, 2)

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1] = state[0], state[1]

    @staticmethod
    def derivative(state, c, action, out):
        out[0], out[1] = state[1], action[0] - c.stiffness * math.sin(state[0])

    @staticmethod
    def reward(state, c, action, rng):
        return -(state[0] ** 2), False


class VanDerPol(Pendulum):
    constants = {"stiffness": 1.0}

    @staticmethod
    def derivative(state, c, action, out):
        out[0], out[1] = state[1], c.stiffness * (1 - state[0] ** 2) * state[1] - state[0] + action[0]


class Arm(es.MujocoEnv):
    """Its tests copy the folder `models`, so that they can edit it."""

    xml_file, frame_skip = "models/arm.xml", 3
    observation_space, max_episode_steps, state_size = Box(-np.inf, np.inf, (6,)), 40, 1
    names = {"tip": "site:tip", "elbow": "joint:elbow", "spin": "dof:elbow", "felt": "sensor:felt"}
    metrics = ("height", "seconds")

    @staticmethod
    def start(state, c, rng):
        state.qpos[c.elbow], state.own[0] = rng.uniform(-1, 1), 0.8

    @staticmethod
    def observe(state, c, observation):
        observation[:3] = state.site_xpos[c.tip]
        observation[3], observation[4] = state.qvel[c.spin], state.sensordata[c.felt + 2]
        observation[5] = state.own[0]

    @staticmethod
    def reward(state, c, action, rng):
        return -abs(state.site_xpos[c.tip, 2] - state.own[0]), False

    @staticmethod
    def measure(state, c, action, m):
        m.height, m.seconds = state.site_xpos[c.tip, 2], state.time


class Wrenched(Arm):
    @staticmethod
    def reward(state, c, action, rng):
        state.qpos[c.elbow] = 0.5
        state.qfrc_applied[c.spin] = 1e20 if state.time > 0.1 and action[0] > 0 else 0
        return 1.0, False


class Imported(es.MujocoEnv):
    xml_file, frame_skip = "models/lever.urdf", 10
    observation_space, max_episode_steps = Box(-np.inf, np.inf, (1,)), 50
    names = {"tool": "body:tool"}

    @staticmethod
    def observe(state, c, observation):
        observation[0] = state.qpos[0]

    @staticmethod
    def reward(state, c, action, rng):
        return state.xpos[c.tool, 2], False


class Tank(es.FmuEnv):
    step_seconds, max_episode_steps, state_size = 0.5, 30, 1
    observation_space, action_space = Box(-np.inf, np.inf, (4,)), Box(0, np.float32([1, 2, 1]))
    inputs = ("valve", "pumps", "drain")
    outputs = {"level": "tank.level", "countdown": "countdown", "is_high": "is_high", "T": "T"}
    starts = {"level": "tank.level", "T": "T"}
    constants = {"tank.area": 2.0, "fault": 0}

    def __init__(self, file="Tank.fmu", **constants):
        self.fmu_file = os.path.abspath(file)
        super().__init__(**constants)

    @staticmethod
    def start(state, c, rng):
        state.level, state.own[0] = rng.uniform(0, 1), 1.2

    @staticmethod
    def observe(state, c, observation):
        observation[0], observation[1] = state.level, state.countdown
        observation[2], observation[3] = state.is_high, state.T

    @staticmethod
    def reward(state, c, action, rng):
        return -abs(state.level - state.own[0]), False
