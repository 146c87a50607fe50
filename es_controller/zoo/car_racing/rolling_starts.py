"""Episodes to learn from by watching. Random driving from the start line would never see a bend at speed."""

import math
from typing import Any

import numpy as np

from es_controller.zoo.car_racing.env import FastCarRacing
from es_controller.zoo.car_racing.physics import TOP_SPEED, WHEEL_RADIUS
from es_controller.zoo.car_racing.scene import ZOOM_STEPS
from es_controller.zoo.car_racing.track import HALF_WIDTH

_FROM_THE_LINE = 0.1  # of the episodes
_HEADING_NOISE = 0.15  # radians
_STALL_STEPS = 20  # without a new tile; grass alone teaches little


class RollingStarts(FastCarRacing):
    """Most episodes begin somewhere on the road, at some speed and with some score. All end soon after leaving it."""

    def _place_car(self) -> None:
        rng, car, track = self.np_random, self._car, self._track[0]
        self._deadline = ZOOM_STEPS + _STALL_STEPS
        if rng.random() < _FROM_THE_LINE:
            super()._place_car()
            return
        tile, aside = rng.integers(track["tiles"]), rng.uniform(-HALF_WIDTH, HALF_WIDTH)
        right_x, right_y = track["across_x"][tile], track["across_y"][tile]
        track["start_x"], track["start_y"] = track["x"][tile] + aside * right_x, track["y"][tile] + aside * right_y
        track["start_heading"] = heading = math.atan2(right_y, right_x) + rng.normal(0, _HEADING_NOISE)
        super()._place_car()
        speed = TOP_SPEED * math.sqrt(rng.random())
        car["velocity_x"] = car["wheel_velocity_x"] = -speed * math.sin(heading)
        car["velocity_y"] = car["wheel_velocity_y"] = speed * math.cos(heading)
        car["spin"], car["steps"], car["score"] = speed / WHEEL_RADIUS, ZOOM_STEPS, 900 * tile / track["tiles"]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        frame, reward, ended, _, info = super().step(action)
        steps = int(self._car["steps"][0])
        if reward > 0 or steps <= ZOOM_STEPS:
            self._deadline = steps + _STALL_STEPS
        return frame, reward, ended, steps >= self._deadline, info
