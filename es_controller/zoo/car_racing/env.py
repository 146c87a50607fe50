"""The simulator as a Gymnasium environment: `es_controller/FastCarRacing-v0`."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from es_controller.kernels.jit import kernel, new_struct
from es_controller.zoo.car_racing import race
from es_controller.zoo.car_racing.frames import OBSERVATION_SIDE, Painter
from es_controller.zoo.car_racing.physics import CAR, STEP_SECONDS
from es_controller.zoo.car_racing.simulator import DISCRETE_CONTROLS
from es_controller.zoo.car_racing.track import TRACK, centre_line, lay_out

_OBSERVATION_SIZE, _VIDEO_SIZE = (OBSERVATION_SIDE, OBSERVATION_SIDE), (600, 400)


@kernel
def _start(cars: np.ndarray, tracks: np.ndarray) -> None:
    race.start(cars[0], tracks[0])


@kernel
def _step(cars: np.ndarray, tracks: np.ndarray, steer: float, gas: float, brake: float) -> tuple[float, int, float]:
    reward, state = race.step(cars[0], tracks[0], steer, gas, brake)
    return reward, state, cars[0].score


class FastCarRacing(gymnasium.Env):
    """CarRacing-v3's tracks, rewards, actions and frames. It has no `domain_randomize` and draws no skid marks."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / STEP_SECONDS)}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, continuous: bool = True) -> None:
        if render_mode not in (None, "rgb_array"):
            raise ValueError(f"render_mode must be None or 'rgb_array', not {render_mode!r}")
        self.render_mode = render_mode
        self.continuous = continuous
        self.observation_space = spaces.Box(0, 255, (*_OBSERVATION_SIZE, 3), np.uint8)
        low, high = np.array([[-1, 0, 0], [1, 1, 1]], np.float32)
        self.action_space = spaces.Box(low, high) if continuous else spaces.Discrete(len(DISCRETE_CONTROLS))
        self._car, self._track = new_struct(CAR), new_struct(TRACK)
        self._camera = Painter(*_OBSERVATION_SIZE)
        self._video = Painter(*_VIDEO_SIZE) if render_mode else None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        lay_out(centre_line(self.np_random), self._track)
        self._place_car()
        return self._camera.paint(self._car, self._track, self._car["score"][0]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward, state, score = _step(self._car, self._track, *self._controls(action))
        # Gymnasium draws the score before it takes off the cost of the step.
        frame = self._camera.paint(self._car, self._track, score + race.STEP_COST)
        ended = state != race.RACING
        return frame, reward, ended, False, {"lap_finished": state == race.LAP_FINISHED} if ended else {}

    def render(self) -> Any:
        return self._video.paint(self._car, self._track, self._car["score"][0]) if self._video else None

    def _place_car(self) -> None:
        _start(self._car, self._track)

    def _controls(self, action: Any) -> tuple[float, float, float]:
        if not self.continuous:
            if not self.action_space.contains(action):
                raise gymnasium.error.InvalidAction(f"{action!r} is not an action of {self.action_space}")
            return DISCRETE_CONTROLS[int(action)]
        steer, gas, brake = np.asarray(action, np.float64).tolist()
        if not math.isfinite(steer + gas + brake):
            raise gymnasium.error.InvalidAction(f"the action {action!r} is not finite")
        return steer, gas, brake
