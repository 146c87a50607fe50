"""One cart-pole in four forms, and compiled plants with mistakes. The benchmarks use the first too."""

import functools
import math

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

import es_controller as es

OBSERVATIONS, ACTIONS, STEPS, SECONDS = Box(-np.inf, np.inf, (4,)), Box(-1, 1, (1,)), 1000, 0.02


def accelerations(sin, cos, spin, force, gravity):
    push = (10 * force + 0.05 * spin * spin * sin) / 1.1
    tipping = (gravity * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos * cos / 1.1))
    return push - 0.05 * tipping * cos / 1.1, tipping


class Cart(es.CompiledEnv):
    observation_space, action_space, state_size, max_episode_steps = OBSERVATIONS, ACTIONS, 4, STEPS
    constants = {"gravity": 9.8}

    @staticmethod
    def start(state, c, rng):
        state[:] = rng.uniform(-0.05, 0.05, 4)

    @staticmethod
    def observe(state, c, observation):
        observation[:] = state

    @staticmethod
    def advance(state, c, action, rng):
        x, speed, tilt, spin = state[0], state[1], state[2], state[3]
        pushed, tipping = accelerations(math.sin(tilt), math.cos(tilt), spin, action[0], c.gravity)
        state[0], state[1] = x + SECONDS * speed, speed + SECONDS * pushed
        state[2], state[3] = tilt + SECONDS * spin, spin + SECONDS * tipping
        return 1 - x * x / 10, abs(state[0]) > 2.4 or abs(state[2]) > 0.2


class Windy(Cart):
    @staticmethod
    def advance(state, c, action, rng):
        state[3] += 0.05 * rng.normal()
        return _advance_cart(state, c, action, rng)


_advance_cart = Cart.advance


class PlainCart(gymnasium.Env):
    observation_space, action_space = OBSERVATIONS, ACTIONS

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.uniform(-0.05, 0.05, 4), 0
        return self.state.astype(np.float32), {}

    def step(self, action):
        x, speed, tilt, spin = self.state
        pushed, tipping = accelerations(np.sin(tilt), np.cos(tilt), spin, float(action[0]), 9.8)
        self.state, self.steps = self.state + SECONDS * np.array([speed, pushed, spin, tipping]), self.steps + 1
        has_failed = bool(abs(self.state[0]) > 2.4 or abs(self.state[2]) > 0.2)
        return self.state.astype(np.float32), float(1 - x * x / 10), has_failed, self.steps == STEPS, {}


class Carts(VectorEnv):
    """With `one_generator`, all places draw from the same one."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, num_envs, one_generator=False, max_episode_steps=STEPS):
        self.num_envs, self.one_generator, self.limit = num_envs, one_generator, max_episode_steps
        self.single_observation_space, self.single_action_space = OBSERVATIONS, ACTIONS
        self.observation_space, self.action_space = batch_space(OBSERVATIONS, num_envs), batch_space(ACTIONS, num_envs)

    def reset(self, *, seed=None, options=None):
        generators = [np.random.default_rng(seed)] * self.num_envs if self.one_generator else None
        generators = generators or map(np.random.default_rng, seed)
        self.state, self.steps = np.array([rng.uniform(-0.05, 0.05, 4) for rng in generators]).T, 0
        return self.state.T.astype(np.float32), {}

    def step(self, actions):
        x, speed, tilt, spin = self.state
        pushed, tipping = accelerations(np.sin(tilt), np.cos(tilt), spin, actions[:, 0].astype(float), 9.8)
        self.state, self.steps = self.state + SECONDS * np.array([speed, pushed, spin, tipping]), self.steps + 1
        have_failed = (abs(self.state[0]) > 2.4) | (abs(self.state[2]) > 0.2)
        self.state[:, have_failed] = 0
        over, infos = np.full(self.num_envs, self.steps == self.limit), {"is_success": ~have_failed}
        return self.state.T.astype(np.float32), 1 - x * x / 10, have_failed, over, infos


def synchronous(num_envs, mode="NextStep"):
    return SyncVectorEnv([PlainCart] * num_envs, autoreset_mode=AutoresetMode(mode))


def pendulums(num_envs):
    return gymnasium.make_vec("Pendulum-v1", num_envs, "sync")


gymnasium.register("ShortCart-v0", Cart, max_episode_steps=300)
gymnasium.register("OnlyCarts-v0", vector_entry_point=Carts, max_episode_steps=STEPS)
gymnasium.register("BothCarts-v0", PlainCart, vector_entry_point=Carts, max_episode_steps=STEPS)
gymnasium.register("MixedCarts-v0", PlainCart, vector_entry_point=functools.partial(Carts, one_generator=True))


class Dial(es.CompiledEnv):
    """Discrete actions that begin at -1, noise at every step, and an array among its constants."""

    observation_space, action_space = Box(-9, 9, (2, 1), np.float64), Discrete(3, start=-1)
    state_size, max_episode_steps = 1, 30
    constants = {"goals": [1.0, 2.0], "which": 0, "spin_at": -1.0, "overrun_at": -1.0}

    @staticmethod
    def start(state, c, rng):
        state[0] = rng.integers(-3, 4)

    @staticmethod
    def observe(state, c, observation):
        observation[0, 0] = state[0]

    @staticmethod
    def advance(state, c, action, rng):
        state[0] += action + 0.1 * rng.normal()
        while 0 < c.spin_at < state[0]:
            state[0] += 1
        return -abs(state[int(0 < c.overrun_at < state[0])] - c.goals[c.which]), False


class NotNumeric(Dial):
    @staticmethod
    def advance(state, c, action, rng):
        return float(np.polyval([1.0, 2.0], state[0])), False


class Overrun(Dial):
    @staticmethod
    def observe(state, c, observation):
        observation[2, 0] = state[0]


class Misfit(Dial):
    @staticmethod
    def observe(state, c, observation):
        observation[0] = np.zeros(7)


class Unseeded(Dial):
    @staticmethod
    def start(state, c, rng):
        state[0] = np.random.normal()


class WithSelf(Dial):
    def start(self, state, c, rng): ...


class OwnStep(Dial):
    def step(self, action):
        return super().step(-action)
