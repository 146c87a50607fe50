"""The lander's two metrics, from its observations."""

import math
from typing import Any

import gymnasium

from es_controller.zoo.lunar_lander.names import TOUCH


class FirstTouch(gymnasium.Wrapper):
    """The place and the vertical speed when a leg first touches. Until then: the last place, and the fastest fall."""

    def reset(self, **arguments: Any) -> Any:
        self._x, self._speed, self._has_landed = 0.0, math.inf, False
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        observation, *rest, info = self.env.step(action)
        if not self._has_landed:
            self._x, _, _, speed, _, _, *legs = observation.tolist()
            self._has_landed = any(legs)
            self._speed = speed if self._has_landed else min(self._speed, speed)
        return observation, *rest, info | dict(zip(TOUCH, (self._x, self._speed), strict=True))
