"""The lander's three parts: the hull, and two legs that motors hold out like springs."""

import numpy as np

from es_controller.zoo.lunar_lander.names import HEIGHT, WIDTH
from es_controller.zoo.rigid_bodies.machine import Hinge, Machine, Part, rectangle

HULL, LEGS = 0, (1, 2)
LEG_DEPTH, LEG_TORQUE, LEG_SPEEDS = 18 / 30, 40.0, (-0.3, 0.3)

_HULL_OUTLINE = np.array([(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17)]) / 30


def _leg(side: int, lowest: float, highest: float) -> Part:
    """Gymnasium starts it too high, off its hinge."""
    hinge = Hinge(HULL, (0, 0), (-side * 20 / 30, LEG_DEPTH), lowest, highest)
    return Part(rectangle(2 / 30, 8 / 30), 1.0, 0.02**0.5, (WIDTH / 2 + side * 20 / 30, HEIGHT), -0.05 * side, hinge)


LANDER = Machine([Part(_HULL_OUTLINE, 5.0, 0.1, (WIDTH / 2, HEIGHT)), _leg(1, 0.4, 0.9), _leg(-1, -0.9, -0.4)], (2, 1))
