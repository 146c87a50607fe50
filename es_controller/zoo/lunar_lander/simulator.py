"""The lander's environment, with Gymnasium's arguments."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from es_controller.core.environment import Info
from es_controller.zoo.lunar_lander import flight
from es_controller.zoo.lunar_lander.body import LANDER, LEG_SPEEDS, LEG_TORQUE, LEGS
from es_controller.zoo.lunar_lander.names import HEIGHT, PAD_HEIGHT, POINTS, SPACING, TIME_LIMIT, TOUCH
from es_controller.zoo.rigid_bodies.env import MachineEnv
from es_controller.zoo.rigid_bodies.ground import lay_out
from es_controller.zoo.rigid_bodies.machine import Passes
from es_controller.zoo.rigid_bodies.simulator import Course, MachineSimulator

_PASSES = Passes(velocities=12, positions=12)
_ROWS = TIME_LIMIT + 1  # the start takes a step too
_STRONGEST_PUSH = 1000.0  # newtons


class LanderSimulator(MachineSimulator):
    kernels, machine, spacing = flight, LANDER, SPACING

    def __init__(
        self,
        continuous: bool = False,
        gravity: float = -10.0,
        enable_wind: bool = False,
        wind_power: float = 15.0,
        turbulence_power: float = 1.5,
    ) -> None:
        super().__init__(flight.BLOCK, gravity, _PASSES)
        self._gust_powers = {flight.WIND: wind_power, flight.TURBULENCE: turbulence_power} if enable_wind else {}
        self.fresh_block["is_continuous"] = bool(continuous)
        for leg, speed in zip(LEGS, LEG_SPEEDS, strict=True):
            self.fresh_block["bodies"]["motor_speed"][leg] = speed
            self.fresh_block["bodies"]["motor_torque"][leg] = LEG_TORQUE

    def finish(self, row: int) -> Info:
        return {name: self.value(name, row) for name in TOUCH}

    def course(self, rng: np.random.Generator) -> Course:
        """The draws are Gymnasium's, so they must keep their order."""
        rough, draws = rng.uniform(0, HEIGHT / 2, POINTS + 1), np.zeros((_ROWS, flight.DRAWS), np.float32)
        rough[POINTS // 2 - 2 : POINTS // 2 + 3] = PAD_HEIGHT
        heights = 0.33 * np.convolve(np.concatenate([rough[-1:], rough]), np.ones(3), "valid")
        draws[0, flight.PUSH_X : flight.PUSH_Y + 1] = rng.uniform(-_STRONGEST_PUSH, _STRONGEST_PUSH, 2)
        for column, power in self._gust_powers.items():
            phases = 0.01 * (rng.integers(-9999, 9999) + np.arange(_ROWS))
            draws[:, column] = power * np.tanh(np.sin(2 * phases) + np.sin(np.pi * phases))
        draws[:, flight.SCATTER_ALONG : flight.SCATTER_ACROSS + 1] = rng.uniform(-1 / 30, 1 / 30, (_ROWS, 2))
        return Course(lay_out(heights, SPACING), draws)


def as_gymnasium_env(render_mode: str | None = None, continuous: bool = False, **weather: Any) -> MachineEnv:
    """`es_controller/FastLunarLander-v0`, with LunarLander-v3's arguments, observations, actions and rewards."""
    high = np.array([2.5, 2.5, 10, 10, math.tau, 10, 1, 1], np.float32)
    spaces = Box(np.array([*-high[:-2], 0, 0], np.float32), high), Box(-1, 1, (2,)) if continuous else Discrete(4)
    return MachineEnv(LanderSimulator(continuous, **weather), spaces, render_mode)
