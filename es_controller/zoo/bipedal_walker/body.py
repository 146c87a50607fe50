"""The walker's five parts: the hull, then a thigh and a shin for each leg."""

import numpy as np

from es_controller.zoo.bipedal_walker.names import BASE_HEIGHT, START
from es_controller.zoo.rigid_bodies.machine import Hinge, Machine, Part, rectangle

HULL, SHINS = 0, (2, 4)
TOP_SPEEDS, TOP_TORQUE = (4.0, 6.0, 4.0, 6.0), 80.0  # of the motors

_HALF_LIMB, _HIP_DEPTH = 17 / 30, 8 / 30
_HULL_OUTLINE = np.array([(-30, -8), (34, -8), (34, 1), (6, 9), (-30, 9)]) / 30
_HULL_HEIGHT = BASE_HEIGHT + 4 * _HALF_LIMB


def _leg(thigh: int, angle: float) -> list[Part]:
    hip = Hinge(HULL, (0, -_HIP_DEPTH), (0, _HALF_LIMB), -0.8, 1.1)
    knee = Hinge(thigh, (0, -_HALF_LIMB), (0, _HALF_LIMB), -1.6, -0.1)
    height = _HULL_HEIGHT + _HIP_DEPTH - _HALF_LIMB  # Gymnasium starts the legs too high, off their hinges
    return [
        Part(rectangle(4 / 30, _HALF_LIMB), 1.0, 0.5**0.5, (START, height), angle, hip),
        Part(rectangle(3.2 / 30, _HALF_LIMB), 1.0, 0.5**0.5, (START, height - 2 * _HALF_LIMB), angle, knee),
    ]


WALKER = Machine([Part(_HULL_OUTLINE, 5.0, 0.5, (START, _HULL_HEIGHT)), *_leg(1, -0.05), *_leg(3, 0.05)], (4, 3, 1, 2))
